import os
import time

from tests.support.pages import JUNE_22_PAGE, links_in, text_of

DAY = 86_400


def chat_daily(hermes, days_ago, cost=0.5):
    for ago in days_ago:
        hermes.now = time.time() // DAY * DAY - ago * DAY
        hermes.turn(hermes.session(input_tokens=1000, estimated_cost_usd=cost), "hello", "hi")


def test_with_no_hermes_the_page_lists_the_places_tried(home, app):
    text = text_of(app(status=1).get("/"))
    assert str(home / ".hermes") in text
    assert "hermarium demo" in text


def test_a_damaged_source_is_named_and_its_history_stays(profile, hermarium, app):
    root, other = profile(), profile("piccolo")
    for each in (root, other):
        each.turn(each.session(), "hello", "hi")
    hermarium.run("sync")
    root.close()
    os.truncate(root.home / "state.db", 5000)
    client = app(status=1)
    listed = text_of(client.get("/apps/bots"))
    assert "Default has a source error" in listed
    assert "New messages there aren't being kept" in listed
    assert listed.count(str(root.home)) == 1
    assert "Piccolo made-up-model Well" in listed
    day = text_of(client.get(JUNE_22_PAGE))
    assert "has a source error" in day
    assert "hello" in day


def test_a_steady_bot_needs_no_attention(hermes, app):
    chat_daily(hermes, range(20, -1, -1))
    run = hermes.session("cron")
    hermes.turn(run, "check", "fine", [("terminal", {}, "ok")])
    hermes.end(run, "cron_complete")
    assert "Needs attention" not in app().get("/apps/bots").text


def test_a_busy_bot_gone_silent_is_flagged_and_an_occasional_one_is_not(profile, app):
    chat_daily(profile("busy"), range(20, 3, -1))
    chat_daily(profile("occasional"), range(20, 3, -4))
    text = text_of(app().get("/apps/bots"))
    assert "Busy is usually busy, but has been silent" in text
    assert text.count("silent") == 1


def test_a_spending_spike_is_flagged(hermes, app):
    chat_daily(hermes, range(10, 1, -1))
    chat_daily(hermes, [1], cost=9)
    assert "Default spent $9.00 ~est" in text_of(app().get("/apps/bots"))


def test_a_conversation_of_another_year_says_which(hermes, app):
    hermes.now -= 365 * DAY
    hermes.turn(hermes.session(title="Lease"), "hello", "hi")
    assert "2 messages Jun 22, 2025" in text_of(app().get("/apps/bots/b-default"))


def test_one_button_installs_capture_for_every_bot_that_loses_files(profile, hermarium, app):
    for each in (profile(), profile("piccolo")):
        each.turn(each.session("telegram", chat=("1", "Ana")), "hello", "hi")
        each.cache("images", "img_0123456789ab.png", b"picture")
    client = app()
    assert "Install for 2 bots" in text_of(client.get("/apps/bots"))
    assert "Capture is installed for Default, Piccolo" in text_of(client.post("/apps/capture"))


def test_a_lapse_in_syncing_is_flagged(hermes, hermarium):
    hermarium.run("sync")
    os.utime(hermarium.folder / "last-sync", (time.time() - 3 * DAY,) * 2)
    with hermarium.app() as client:
        assert "Nothing was synced from" in text_of(client.get("/apps/bots"))


def test_the_command_centre_follows_new_history(hermes, hermarium, app):
    hermes.turn(hermes.session(title="Lease"), hermes.document("lease.pdf", b"%PDF") + "see", "seen")
    client = app()
    text = text_of(client.get("/apps/bots/b-default"))
    for fact in ("Messages 2 Conversation days 1 Files 1", "Latest conversation Lease", "Latest file lease.pdf"):
        assert fact in text
    assert "made-up-model · custom" in text
    assert "1 of 1 files kept" in text
    hermes.turn(hermes.session(), "more", "yes")
    hermarium.run("sync")
    assert "Messages 4" in text_of(client.get("/apps/bots/b-default"))


def test_the_heatmap_and_the_day_across_bots_link_to_days(profile, app):
    for each in (profile(), profile("piccolo")):
        each.turn(each.session(), "hello", "hi")
    client = app()
    assert links_in(client.get("/apps/bots/b-default/history/summary"), "shade-") == [JUNE_22_PAGE]
    assert links_in(client.get("/apps/day"), "data-item") == [JUNE_22_PAGE, JUNE_22_PAGE.replace("default", "piccolo")]


def test_an_old_id_leads_to_the_same_page_under_the_new_one(hermes, hermarium, app):
    hermes.turn(hermes.session(), "hello", "hi")
    hermarium.run("sync")
    hermarium.configure(bots={"default": {"name": "Skander"}})
    moved = app().get(f"{JUNE_22_PAGE}?lane=chat", follow_redirects=False)
    assert moved.headers["location"] == f"{JUNE_22_PAGE.replace('default', 'skander')}?lane=chat"


def test_an_avatar_is_text_or_a_picture_and_never_another_file(profile, hermarium, app):
    profile(), profile("piccolo")
    hermarium.configure(bots={"default": {"avatar": "face.png"}, "piccolo": {"avatar": "config.yaml"}})
    (hermarium.folder / "face.png").write_bytes(b"picture")
    client = app()
    assert 'src="/apps/bots/b-default/avatar"' in client.get("/apps/bots").text
    assert client.get("/apps/bots/b-default/avatar").content == b"picture"
    assert client.get("/apps/bots/b-piccolo/avatar").status_code == 404
