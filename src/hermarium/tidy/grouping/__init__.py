"""Finds the conversations that repeat each other."""
