"""The owner's decisions, which survive any rebuild."""
