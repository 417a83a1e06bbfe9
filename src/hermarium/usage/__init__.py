"""Tokens and cost: one way to price them, and one way to add them up."""
