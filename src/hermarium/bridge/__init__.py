"""Lets a coding agent read what Hermes said, and ask it things."""
