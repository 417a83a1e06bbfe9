import shutil

import pytest

from tests.support.pages import links_in, text_of

FILES = "/apps/bots/b-default/history/files"


def bytes_address(client):
    [file] = client.get("/api/bots/b-default/export").json()["files"]
    return file["url"]


def test_a_file_downloads_unchanged_under_its_name_after_hermes_deletes_it(hermes, hermarium, app):
    hermes.turn(hermes.session(), hermes.document("报告 1.pdf", b"%PDF bytes") + "see", "seen")
    hermarium.run("sync")
    shutil.rmtree(hermes.home / "cache")
    client = app()
    preview = client.get(links_in(client.get(FILES), "data-item")[0])
    download = client.get(links_in(preview, "download=1")[0])
    assert download.content == b"%PDF bytes"
    assert download.headers["content-disposition"].startswith("attachment;")
    assert download.headers["content-disposition"].endswith("UTF-8''%E6%8A%A5%E5%91%8A%201.pdf")
    assert "see" in text_of(client.get(links_in(preview, "#m-")[0]))


def test_a_file_that_expired_before_the_first_sync_says_so(hermes, app):
    hermes.turn(hermes.session(), hermes.document("late.pdf", b"x") + "see", "seen")
    shutil.rmtree(hermes.home / "cache")
    client = app()
    assert "· expired" in text_of(client.get(FILES))
    refused = client.get(bytes_address(client))
    assert (refused.status_code, "expired" in refused.text) == (404, True)


def test_files_are_filtered_by_side_and_by_name(hermes, app):
    sent = hermes.cache("documents", "answer.txt", b"out")
    hermes.turn(hermes.session(), hermes.document("Question.txt", b"in") + "see", f"MEDIA:{sent}")
    client = app()
    for query, shown in {"": "aQ", "side=input": "Q", "side=output": "a", "q=quest": "Q", "q=%25": ""}.items():
        text = text_of(client.get(f"{FILES}?{query}"))
        assert "".join(name[0] for name in ("answer.txt", "Question.txt") if name in text) == shown


def test_a_link_to_an_old_file_opens_the_page_that_lists_it(hermes, app):
    session = hermes.session()
    for number in range(105):
        hermes.row(session, "user", hermes.document(f"note{number}.txt", b"the same words") + "see")
    client = app()
    oldest = client.get(links_in(client.get(f"{FILES}?page=2"), "data-item")[-1])
    assert len(links_in(oldest, "data-item")) == 5
    assert "the same words" in text_of(oldest)


@pytest.mark.parametrize(
    ("wanted", "status", "content", "told"),
    [
        ("bytes=2-4", 206, b"234", "bytes 2-4/10"),
        ("bytes=7-", 206, b"789", "bytes 7-9/10"),
        ("bytes=-2", 206, b"89", "bytes 8-9/10"),
        ("bytes=8-99", 206, b"89", "bytes 8-9/10"),
        ("bytes=10-", 416, b"", "bytes */10"),
        ("bytes=4-2", 200, b"0123456789", None),
        ("lines=1-2", 200, b"0123456789", None),
    ],
)
def test_ranges_are_answered(hermes, app, wanted, status, content, told):
    hermes.cache("audio", "voice.mp3", b"0123456789")
    client = app()
    response = client.get(bytes_address(client), headers={"Range": wanted})
    assert (response.status_code, response.content, response.headers.get("content-range")) == (status, content, told)


@pytest.mark.parametrize("name", ["page.html", "logo.svg", "page.xhtml", "data.xml", "code.js", "mail.mht"])
def test_a_file_that_could_run_is_served_inert(hermes, app, name):
    hermes.cache("documents", name, b"<script>alert(1)</script>")
    client = app()
    headers = client.get(bytes_address(client)).headers
    assert headers["content-type"] in ("text/plain; charset=utf-8", "application/octet-stream")
    assert "sandbox" in headers["content-security-policy"]
