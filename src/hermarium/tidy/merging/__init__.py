"""Writes one session in place of a group's."""
