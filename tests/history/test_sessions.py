import time

from tests.tidy.homes import resends


def listed(hermarium):
    return {session["id"] for session in hermarium.json("sessions")}


def test_the_list_shows_a_merge_in_place_of_its_originals_until_one_goes_on_or_it_is_undone(hermes, hermarium):
    first, second = resends(hermes)
    [merge] = hermarium.json("compact", "--apply")
    assert listed(hermarium) == {merge["merged"]}
    hermes.now = time.time()
    hermes.turn(first, "One more thing", "Yes.")
    assert listed(hermarium) == {merge["merged"], first}
    hermarium.run("restore", merge["bundle"])
    assert listed(hermarium) == {first, second}
