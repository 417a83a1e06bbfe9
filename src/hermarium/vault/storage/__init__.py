"""Where file bytes and long texts are kept."""
