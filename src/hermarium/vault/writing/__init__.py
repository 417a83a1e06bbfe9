"""Everything that sync, capture and pushes write to the vault."""
