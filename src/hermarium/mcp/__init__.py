"""The face for coding agents: an MCP server on standard input and output."""
