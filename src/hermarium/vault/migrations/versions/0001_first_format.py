"""The first format. A new vault is made straight from `schema.py`; revisions only carry older ones forward."""

revision = "0001"
down_revision = None


def upgrade() -> None:
    """No vault is older than this."""
