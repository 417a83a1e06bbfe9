"""Brings what the plugin captured into the vault."""
