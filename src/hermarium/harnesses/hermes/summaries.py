"""Takes compaction summaries out of the rows that Hermes merged them into."""

import re

_SUMMARY_STARTS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")
_PRIOR_START, _PRIOR_END = "[PRIOR CONTEXT", "[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]"
_MOST_SUMMARIES = 20
_SUMMARY_END = re.compile(r"--- END OF CONTEXT SUMMARY[^\n]{0,200}---")
_SUMMARY_PREAMBLE = re.compile(r"\[CONTEXT COMPACTION[^\n]{200,}\n|\[CONTEXT (?:COMPACTION[^\]\n]*\]|SUMMARY\]:)")


def split_summaries(text: str, flagged: bool) -> tuple[list[str], str]:
    """A row's compaction summaries, oldest first, and the message that Hermes merged them into."""
    summaries: list[str] = []
    while len(summaries) < _MOST_SUMMARIES:
        summary, text = _split_summary(text, flagged and not summaries)
        if summary is None:
            break
        summaries.insert(0, summary)
    return summaries, text


def _split_summary(text: str, flagged: bool) -> tuple[str | None, str]:
    before = ""
    if text.startswith(_PRIOR_START) and _PRIOR_END in text:
        before, _, text = text.partition("\n")[2].rpartition(_PRIOR_END)
    elif not (text.startswith(_SUMMARY_STARTS) or flagged):
        return None, text
    summary, *after = _SUMMARY_END.split(text.strip(), maxsplit=1)
    preamble = _SUMMARY_PREAMBLE.match(summary)
    body = summary[preamble.end() if preamble else 0 :].strip()
    return body or summary.strip(), "\n\n".join(filter(None, map(str.strip, [before, *after])))
