"""Distils each bot's conversations into a memory of its own, in files that no harness writes."""
