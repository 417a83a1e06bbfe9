"""What tests in several folders share."""

from datetime import UTC, datetime

JUNE_22 = datetime(2026, 6, 22, 9, tzinfo=UTC).timestamp()
TOKEN = "the-owners-test-token"
