"""Every bot's conversations and files, as the faces show them."""
