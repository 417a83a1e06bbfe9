"""A usage report as CSV."""

import csv
import io

from hermarium.codec import plain
from hermarium.usage.report import UsageReport

_TABLES = ("day", "bot", "model", "channel", "job", "chat", "sender", "project")
_COUNTS = ("calls", "input", "cache_read", "cache_write", "output", "tokens")


def as_csv(report: UsageReport) -> bytes:
    """A row for each entry of each table. Excel needs the byte-order mark to read UTF-8."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["by", "name", *_COUNTS, "cost", "estimated", "unpriced"])
    for table in _TABLES:
        for name, totals in getattr(report, f"by_{table}").items():
            counts = (getattr(totals, count) for count in _COUNTS)
            cost = "unknown" if totals.cost is None else f"{totals.cost:.6f}"
            writer.writerow([table, _as_text(str(name)), *counts, cost, totals.estimated, totals.unpriced])
    return plain(out.getvalue()).encode("utf-8-sig")


def _as_text(name: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, and where `;` parts the cells, one begins after it."""
    cells = " ".join("".join(each if each.isprintable() else " " for each in name).split()).split(";")
    return ";".join(f"'{cell}" if cell.lstrip(' "').startswith(tuple("=+-@＝＋－＠")) else cell for cell in cells)
