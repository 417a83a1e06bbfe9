"""Each rule of the alignment, by its name, on a few rows.

A row is `text@time`. Capitals are the bot's, `SUM` is a summary and `CALL` a tool call. `=n` says that the row is a
copy of row n, counted from 0 across the parent and the session.
"""

import pytest

from hermarium.derive.alignment.aligner import Aligner
from hermarium.derive.alignment.evidence import Evidence
from hermarium.derive.alignment.matching import Item, signature
from hermarium.model import Session

TALK = "a@10 A@12 b@60 B@62 c@110 C@112"
RULES = {
    "a repeat at human speed is new": "ok@10 OK@12 ok@60 OK@62 ok@110 OK@112",
    "a compaction copies a head and a tail": f"{TALK} a@120=0 A@120.001=1 SUM@120.002 c@120.003=4 C@120.004=5",
    "a copy may keep its old times": f"{TALK} a@10=0 A@12=1 SUM@120 c@110=4 C@112=5",
    "a tail ends where the burst does": f"{TALK} SUM@120 c@120.001=4 C@120.002=5 c@170 C@172",
    "a tail ends where its context did": "a@10 A@12 a@60 A@62 SUM@70 a@70.001=2 A@70.002=3",
    "the last prompt may move before the summary": f"{TALK} c@120=4 SUM@120.001 C@120.002=5",
    "a head must be written with its summary": "a@10 A@12 b@60 B@62 a@110 A@112 SUM@170 a@170.001=4 A@170.002=5",
    "a tail may begin with a reworded row": f"{TALK} SUM@120 X@120.001 c@120.002=4 C@120.003=5",
    "two rows pieced together are no tail": "a@10 CALL@12 A@14 b@60 B@62 SUM@170 a@170.001 A@170.002",
    "stock phrases from the middle are no tail": "a@10 A@12 a@60 A@62 b@90 B@92 SUM@170 a@170.001 A@170.002",
    "a prompt long after the summary is new": "a@10 A@12 b@60 SUM@120 b@210 B@212",
    "a prompt with another reply was retried": f"{TALK} SUM@170 b@170.001=2 B@170.002=3 c@170.003 X@170.004",
    "rows that go back to their own times are replayed": f"{TALK} b@60=2 B@62=3 c@110=4 C@112=5",
    "a quick run to the end of the context is replayed": f"{TALK} b@120=2 B@120.001=3 c@120.002=4 C@120.003=5",
    "a wrong clock hides nothing": "x@10 X@10800 a@1800 A@1802 b@1810 B@1812 a@3600 A@3602 b@3610 B@3612",
    "a branch begins with its parent's context": "a@10 A@12 | a@100.001=0 A@100.002=1 a@150 A@152",
    "a branch may drop tool calls": "a@10 CALL@12 A@14 | a@100.001=0 A@100.002=2",
    "a branch may have a row its parent lacks": "a@10 A@12 c@60 C@62 | a@100.001=0 A@100.002=1 b@100.003 c@100.004=2",
}


def item_of(number, row):
    text, _, at = row.partition("=")[0].partition("@")
    kind = {"SUM": "summary", "CALL": "call"}.get(text, "bot" if text.isupper() else "human")
    return Item(str(number), kind, signature(kind in ("bot", "call"), text), float(at))


@pytest.mark.parametrize("example", RULES.values(), ids=RULES)
def test_rule(example):
    inherited, _, own = (part.split() for part in example.rpartition("|"))
    items = [item_of(number, row) for number, row in enumerate(inherited + own)]
    branch = Session(id="child", channel="cli", started_at=100, relation="branch") if inherited else None
    aligner = Aligner(Evidence(), inherited=[items[: len(inherited)]] * bool(inherited), child=branch)
    verdicts = aligner.judge(items[len(inherited) :])
    assert ["".join(each.message for each in verdict.originals) for verdict in verdicts] == [
        row.partition("=")[2] for row in own
    ]
