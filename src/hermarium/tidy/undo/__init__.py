"""Keeps a way back from every change that tidy makes."""
