"""Turns kept rows into messages, links, relations and states. It needs no source, no media cache and no clock."""

VERSION = 1  # Raise it with any change to what comes out. Every session is then derived again.
