from datetime import datetime

import pytest


@pytest.mark.parametrize(
    ("zone", "times", "days"),
    [
        ("Asia/Shanghai", ["2026-06-21T15:50Z", "2026-06-21T16:30Z"], ["2026-06-21", "2026-06-22"]),
        ("Asia/Kathmandu", ["2026-06-21T18:14Z", "2026-06-21T18:15Z"], ["2026-06-21", "2026-06-22"]),
        ("Europe/Lisbon", ["2026-03-28T23:30Z", "2026-03-29T23:30Z"], ["2026-03-28", "2026-03-30"]),
        ("America/New_York", ["2026-11-01T04:30Z", "2026-11-02T04:30Z"], ["2026-11-01"]),
    ],
)
def test_a_messages_day_follows_the_zone_with_no_new_import(each_engine, hermes, hermarium, zone, times, days):
    session = hermes.session()
    for time in times:
        hermes.row(session, "user", time, timestamp=datetime.fromisoformat(time).timestamp())
    hermarium.run("sync")
    hermarium.configure(vault=each_engine, timezone=zone)
    assert hermarium.json("sync")["messages"] == 0
    assert [day["date"] for day in hermarium.json("export", "default")["transcripts"]] == days
    [bot] = hermarium.json("bots")
    assert (bot["days"], bot["last_day"]) == (len(days), days[-1])
