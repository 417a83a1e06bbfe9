"""History, traces, tidying and an MCP bridge for Hermes Agent bots."""
