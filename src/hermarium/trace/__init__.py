"""Each model call: what went in, what came out, what it cost and why."""
