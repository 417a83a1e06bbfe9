"""What each bot runs and remembers, and a word to its owner when something is wrong."""
