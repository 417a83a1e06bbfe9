from tests.support.agents import Goose, text


def test_a_reused_id_is_another_session(enable, hermarium):
    goose = enable(Goose)
    goose.turn(session := goose.start(), "One", "Two")
    hermarium.run("sync")
    goose.delete(session)
    goose.turn(goose.start(name=session), "Three", "Four")
    said = {each["gone"]: hermarium.said(each["id"]) for each in hermarium.json("sessions", "--all")}
    assert said == {True: ["One", "Two"], False: ["Three", "Four"]}


def test_an_older_schema_links_a_subagent_through_its_parents_result(enable, hermarium):
    goose = enable(Goose)
    goose.turn(parent := goose.start(), "One", "Two")
    goose.turn(child := goose.start(parent), "Three", "Four")
    result = {"value": {"content": [text("Four")], "_meta": {"subagent_session_id": child}}}
    goose.message(parent, "user", {"type": "toolResponse", "id": "call", "toolResult": result})
    goose.sql("ALTER TABLE sessions DROP COLUMN parent_session_id")
    assert hermarium.json("show", child)["parent"] == parent
