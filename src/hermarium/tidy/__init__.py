"""Merges duplicate sessions, fixes titles and distils memory, with an exact undo."""
