"""Running Hermarium: health, checks, backups, tokens and the service."""
