"""Upgrading, copying and checking a vault."""
