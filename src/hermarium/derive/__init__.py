"""Turns kept rows into messages."""
