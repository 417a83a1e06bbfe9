"""All that Hermarium knows about Hermes Agent, from release 0.13 to schema 33."""
