"""Tells a harness's copies from a person's repeats."""
