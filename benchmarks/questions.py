"""How often a question's answer is among the first five hits, in one bot's history with tool output and cron noise."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.measure import Ratio
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.search.hits import Hit, Search
from hermarium.settings.loading import read_yaml
from hermarium.vault import OWNER, Vault, View
from tests.support import JUNE_22
from tests.support.commands import Hermarium

_FIRST, _CRON_DAYS = 5, 60


def measure(scratch: Path) -> Iterator[Ratio]:
    languages = read_yaml(Path(__file__).with_suffix(".yaml"))
    with closing(SyntheticHome(scratch / ".hermes", JUNE_22)) as hermes:
        _write_history(hermes, list(languages.values()))
    Hermarium(scratch / "data", HOME=scratch, HERMES_HOME=scratch / ".hermes").run("sync")
    with Vault(scratch / "data") as vault, vault.read(OWNER) as view:
        for name, language in languages.items():
            asked = language["questions"]
            ranked = sum(_has(Search(view, question).hits(_FIRST), answer) for question, answer in asked)
            unranked = sum(_has(_unranked(view, question), answer) for question, answer in asked)
            strict = sum(
                _has(Search(view, question, order="newest").hits(_FIRST), answer) for question, answer in asked
            )
            what = f"Questions in {name} that are answered (with every word required, {strict}), against the same hits"
            yield Ratio(f"{what} newest first", ranked, unranked or float("nan"), f"of {len(asked)}")


def _unranked(view: View, question: str) -> list[Hit]:
    return sorted(Search(view, question).hits(1000), key=lambda hit: hit.at, reverse=True)[:_FIRST]


def _has(hits: list[Hit], answer: str) -> bool:
    return any(answer in hit.snippet for hit in hits)


def _write_history(hermes: SyntheticHome, languages: list[dict]) -> None:
    for conversation in (each for language in languages for each in language["conversations"]):
        hermes.now += 86_400
        session = hermes.session("telegram", chat=("1", "Rafa"), title=conversation["title"])
        for said, reply, *outputs in conversation["turns"]:
            hermes.turn(session, said, reply, [("terminal", {}, f"{output}\n" * 20) for output in outputs * 3])
    for day in range(_CRON_DAYS):
        hermes.now += 86_400
        for prompt, report in (each for language in languages for each in language["cron"]):
            hermes.turn(hermes.session("cron"), prompt, report, [("terminal", {}, f"{day}: {report}")])
