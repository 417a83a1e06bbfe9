"""Finds what was said."""
