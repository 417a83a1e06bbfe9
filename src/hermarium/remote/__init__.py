"""One history for many machines: `push` sends a vault's changes, and `receive` takes them in."""
