"""A believable, made-up Hermes home of six bots, and the settings that show it."""

import random
import time
from contextlib import closing
from datetime import date, timedelta, tzinfo
from pathlib import Path
from typing import Any

import msgspec

from hermarium import days
from hermarium.codec import dumps
from hermarium.harnesses.hermes.memory_files import SOUL
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.harnesses.hermes.synthetic_state import write_file
from hermarium.ops.demo.stage import Job, Persona, Stage, Story
from hermarium.settings import Settings
from hermarium.settings.loading import read_yaml

_HOUR = 3600
_BUDGETS = [{"month": 60}, {"bot": "piccolo", "day": 2}]
_SPIKE = 24  # How much dearer the day of a spending spike is.


def write_demo(hermes: Path, data: Path) -> None:
    """Its history ends now, so that it always looks alive. The stories are the same each time."""
    personas = msgspec.convert(read_yaml(Path(__file__).with_name("stories.yaml")), dict[str, Persona])
    for profile, persona in personas.items():
        folder = hermes if profile == "default" else hermes / "profiles" / profile
        with closing(SyntheticHome(folder, 0, model=persona.model, provider=persona.provider)) as home, home.database:
            _live(Stage(home, persona, random.Random(profile)), Settings().zone)
    names: dict[str, Any] = {name: {"name": each.name, "avatar": each.avatar} for name, each in personas.items()}
    data.mkdir(mode=0o700)
    (data / "config.yaml").write_text(dumps({"bots": names, "budgets": _BUDGETS}), encoding="utf-8")


def _live(stage: Stage, zone: tzinfo) -> None:
    persona, now = stage.persona, time.time()
    today = days.day_of(now, zone)
    stage.home.now = now - persona.age * days.DAY
    write_file(stage.home, SOUL, persona.prompt)
    for job in persona.jobs:
        stage.schedule(job, days.end_of(today, zone) + job.hour * _HOUR)
    for ago in range(persona.age, persona.silent_for - 1, -1):
        day = today - timedelta(days=ago)
        for hour, story in sorted(_stories_on(stage, day, ago), key=lambda planned: planned[0]):
            # Today's stories are drawn into the hours that have passed.
            start = days.start_of(day, zone)
            on_time = ago or (isinstance(story, Job) and start + (hour + 1) * _HOUR < now)
            at = start + hour * _HOUR if on_time else now - _HOUR / 3 - (now - start) * (22 - hour) / 40
            if isinstance(story, Job):
                stage.run_job(story, at, day, troubled=ago in story.troubled_on)
            else:
                stage.play(story, at, day, effort=_SPIKE if persona.spikes and ago == 1 else 1)


def _stories_on(stage: Stage, day: date, ago: int) -> list[tuple[float, Story | Job]]:
    persona, chance = stage.persona, stage.chance
    routine = [story for story in persona.stories if not story.once]
    planned = [story for story in persona.stories if story.once in (f"{day:%m-%d}", ago)]
    lately = ago - persona.silent_for < 14 and persona.busy > 0.6
    if lately or ago == persona.silent_for or chance.random() < persona.busy * (0.5 if day.weekday() > 4 else 1):
        planned += chance.sample(routine, min(len(routine), 1 + int(chance.expovariate(0.6))))
    # Each story has its hour, or one told in the evening and again in the morning would pass for a re-send.
    spoken = [(8 + 5 * persona.stories.index(story) % 14 + chance.random() / 2, story) for story in planned]
    return [*spoken, *((job.hour, job) for job in persona.jobs if job.paused_for <= ago < job.age)]
