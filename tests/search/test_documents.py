"""The text of kept documents, and of tidy's digests."""

import io

import docx

from hermarium import extraction
from hermarium.harnesses.hermes import merged
from tests.support.commands import eventually


def pdf_with(text):
    stream = f"BT /F1 12 Tf 20 50 Td ({text}) Tj ET".encode("cp1252")
    font = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>"
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 99]/Contents 4 0 R/Resources<</Font<</F1 %s>>>>>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>\n"
    ) % (font, len(stream), stream)


def word_file():
    document, content = docx.Document(), io.BytesIO()
    document.add_paragraph("Minutes of the board")
    document.add_table(1, 2).rows[0].cells[1].text = "forklift"
    document.save(content)
    return content.getvalue()


def send(hermes, files):
    session = hermes.session("telegram", chat=("1", "Ada"))
    for name, content in files.items():
        hermes.turn(session, hermes.document(name, content) + "Here.", "Got it.")
    return session


def test_each_kind_of_document_is_found_by_its_text_until_it_is_forgotten(hermes, hermarium, each_engine):
    sheet = "mês;descrição;valor\r\nmarço;reparação do portão e manutenção;1200\r\n".encode("cp1252")
    files = {"broken.pdf": b"%PDF", "broken.docx": b"PK", "a.pdf": pdf_with("The deposit is three months")}
    files |= {"b.docx": word_file(), "c.csv": sheet, "d.md": b"# Notes\n" + b"filler " * 5000 + b"quetzal"}
    session = send(hermes, files | {"e.txt": "数据库 backup".encode("utf-16")})
    wanted = {"the PDF about the deposit": "a.pdf", "forklifts": "b.docx", "portao": "c.csv", "quetzal": "d.md"}
    hermarium.run("sync")
    for query, name in (wanted | {"数据库": "e.txt"}).items():
        hit = hermarium.json("search", query)[0]
        assert (hit["kind"], hit["name"], hit["session"], bool(hit["marks"])) == ("document", name, session, True)
        assert f"/history/files?file={hit['file']}" in hit["url"]
    hermarium.run("check")
    hermarium.run("forget", "--session", session, "--confirm")
    assert hermarium.json("search", "deposit") == []
    assert not any(b"deposit" in path.read_bytes() for path in hermarium.folder.rglob("*") if path.is_file())


def test_a_document_that_takes_too_long_is_passed_over(hermes, hermarium, monkeypatch):
    monkeypatch.setattr(extraction, "_PATIENCE", 0)
    send(hermes, {"a.txt": b"deposit", "slow.docx": word_file()})
    assert [hit["name"] for hit in hermarium.json("search", "deposit")] == ["a.txt"]


def test_a_running_server_reads_documents_by_itself(hermes, hermarium):
    send(hermes, {"a.pdf": pdf_with("The deposit")})
    with hermarium.serving() as server:
        assert eventually(lambda: server.get("/api/search", params={"q": "deposit"}).json())[0]["name"] == "a.pdf"


def test_a_digest_is_found_and_the_rest_of_what_tidy_repeats_is_not(hermes, hermarium):
    hermes.turn(original := hermes.session(), "About the lease", "Renewed.")
    session = hermes.session(id=merged.new_id(hermes.now), model_config=merged.model_config([original]))
    hermes.row(session, "user", "[A digest of 2 earlier sessions.]\n\nThey renegotiated.", after=0)
    hermes.row(session, "assistant", "Renewed.", after=0)
    assert [(hit["kind"], hit["session"]) for hit in hermarium.json("search", "renegotiate")] == [("digest", session)]
    assert [hit["session"] for hit in hermarium.json("search", "renewed")] == [original]
