"""Times Hermarium beside its peers. Every figure is a ratio within one run."""
