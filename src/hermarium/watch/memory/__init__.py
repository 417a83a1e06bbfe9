"""What a bot remembers, since when, and at whose word."""
