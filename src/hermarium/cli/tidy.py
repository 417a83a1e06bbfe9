"""Commands that merge sessions, fix titles, distil memory, and undo any of it."""

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.errors import HermariumError
from hermarium.llm import has_model
from hermarium.tidy import revive as reviving
from hermarium.tidy import skill as skills
from hermarium.tidy import titles
from hermarium.tidy.grouping.clusters import clusters
from hermarium.tidy.grouping.conversations import conversations, ids_of
from hermarium.tidy.grouping.judge import MERGEABLE
from hermarium.tidy.memory import dream as memory
from hermarium.tidy.merging import compact as compacting
from hermarium.tidy.naming import shown_title
from hermarium.tidy.undo import restore as restoring

_apply = click.option("--apply", is_flag=True, help="Make the changes. Without it, nothing is changed.")
_include_compacted = click.option("--include-compacted", is_flag=True, help="Also consider sessions that tidy wrote.")


@click.command()
@_include_compacted
@bot_option
@with_console
def cluster(console: Console, include_compacted: bool, bot: str | None) -> None:
    """List groups of sessions that may belong together. It asks no model and changes nothing.

    Example: hermarium cluster --bot piccolo
    """

    def render(_: object) -> None:
        rows = [
            (number, each.id, each.bot.id, shown_title(each)) for number, group in enumerate(found, 1) for each in group
        ]
        if rows:
            console.table(["Cluster", "Session", "Bot", "About"], rows)
        console.say(f"Clusters: {len(found):,}. These are candidates: `hermarium compact` judges them.")

    with console.read() as view:
        candidates = conversations(view, bot, include_merged=include_compacted)
    found = clusters(candidates, console.vault.settings.clustering)
    console.answer(
        [{"sessions": ids_of(group), "bot": (group[0].target or group[0]).bot.id} for group in found], render
    )


@click.command()
@click.argument("session_ids", metavar="[ID]...", nargs=-1)
@_apply
@click.option("--preview-synthesis", is_flag=True, help="Also show what each merged session would say.")
@_include_compacted
@click.option("--delete-originals", is_flag=True, help="Delete the originals from Hermes, instead of hiding them.")
@bot_option
@with_console
def compact(
    console: Console,
    session_ids: tuple[str, ...],
    apply: bool,
    preview_synthesis: bool,
    include_compacted: bool,
    delete_originals: bool,
    bot: str | None,
) -> None:
    """Merge duplicate and continued sessions into one that Hermes can resume. A dry run without --apply.

    Given two or more IDs, it merges those sessions and no others.

    Example: hermarium compact --apply
    """

    def render(outcomes: list[compacting.Outcome]) -> None:
        if apply:
            console.say(f"Merged groups: {sum(each.merged is not None for each in outcomes):,}.")
        elif count := sum(each.verdict in (*MERGEABLE, "chosen") for each in outcomes):
            console.say(f"Groups to merge: {count:,}. Nothing was changed: --apply merges them.")
        else:
            console.say("There is nothing to merge.")
        if not (has_model(console.vault.settings) or session_ids):
            console.say("With no model in `llm` in the settings, only plain re-sends are merged.")

    console.catch_up(patient=True)
    options = {"apply": apply, "preview": preview_synthesis, "include_merged": include_compacted}
    outcomes = []
    try:
        for outcome in compacting.compact(console.vault, bot, session_ids, delete=delete_originals, **options):
            outcomes.append(outcome)
            if not console.as_json:
                _print_outcome(console, outcome)
            if outcome.error:
                console.fail(f"{', '.join(outcome.sessions)}: {outcome.error}")
    except (HermariumError, OSError) as error:
        if not outcomes:
            raise
        console.fail(str(error))  # What was merged before it must still be reported.
    console.answer(outcomes, render)


def _print_outcome(console: Console, outcome: compacting.Outcome) -> None:
    console.say(f"{outcome.verdict}: {', '.join(outcome.sessions)} ({outcome.bot})", bold=True)
    if outcome.reason != outcome.error:
        console.say(f"  {outcome.reason}")
    for skip in outcome.skipped:
        until = f", and is free from {console.local(skip.until)}" if skip.until else ""
        console.say(f"  Skipped {skip.session}: {skip.reason}{until}.", fg="yellow")
    if outcome.draft:
        console.say(f"\n{outcome.draft}")
    if outcome.merged:
        console.say(f"  Merged into “{outcome.title}”", fg="green")
        console.say(f"  Resume: {outcome.resume}\n  Digest: {outcome.digest}")
        _print_undo(console, outcome.bundle)
    console.say()


def _print_undo(console: Console, bundle: str | None) -> None:
    console.say(f'  Undo:   hermarium restore "{bundle}"')


@click.command("rename-titles")
@_apply
@bot_option
@with_console
def rename_titles(console: Console, apply: bool, bot: str | None) -> None:
    """Give a title to each session that has none, or only junk. A dry run without --apply.

    Example: hermarium rename-titles --apply
    """

    def render(found: list[titles.Retitled]) -> None:
        if not found:
            console.say("No session needs a title.")
            return
        rows = [(r.session, r.bot, r.old, "(failed)" if r.error else r.new or f"(skipped: {r.skipped})") for r in found]
        console.table(["Session", "Bot", "Title", "New title"], rows)
        for bundle in dict.fromkeys(each.bundle for each in found if each.bundle):
            _print_undo(console, bundle)
        if not apply:
            console.say("Nothing was changed: --apply renames them.")

    console.catch_up(patient=True)
    found = titles.rename_titles(console.vault, bot, apply=apply)
    console.fail(*dict.fromkeys(f"{each.bot}: {each.error}" for each in found if each.error))
    console.answer(found, render)


@click.command()
@_apply
@bot_option
@with_console
def dream(console: Console, apply: bool, bot: str | None) -> None:
    """Distil each profile's conversations into its own HERMES_MEMORY.md. It needs a model. A dry run without --apply.

    Example: hermarium dream --bot piccolo --apply
    """

    def render(dreams: list[memory.Dream]) -> None:
        for done in dreams:
            _print_dream(console, done)

    console.catch_up(patient=True)
    dreams = memory.dream(console.vault, bot, apply=apply)
    console.fail(*(f"{done.bot}: {error}" for done in dreams for error in done.errors))
    console.answer(dreams, render)


def _print_dream(console: Console, done: memory.Dream) -> None:
    console.say(done.bot, bold=True)
    for entry in done.entries:
        console.say(f"  {entry.topic}: {entry.finding}")
        if entry.details:
            console.say(f"    {' '.join(entry.details.split())}")
        console.say(f"    {entry.day}, from {entry.chat}", dim=True)
    if done.left_out:
        console.say(f"  Older findings with no room under the `memory` limits: {done.left_out:,}.")
    if done.unread > len(done.errors):
        console.say(f"  Older days of conversations that the next run will read: {done.unread - len(done.errors):,}.")
    if not done.applied:
        console.say(f"  Nothing was written to {done.index}. Every chat of this bot could read what stands there.\n")
        return
    console.say(f"  Wrote {done.index}. No harness reads it until you add a line:")
    for place, line in memory.wiring(done.index).items():
        console.say(f"    {place}\n      {line}")
    console.say()


@click.command()
@click.argument("session_id", metavar="ID")
@_apply
@bot_option
@with_console
def revive(console: Console, session_id: str, apply: bool, bot: str | None) -> None:
    """Put a conversation that Hermes has pruned back, so that it can be resumed. A dry run without --apply.

    Example: hermarium revive 20260622_090000 --apply
    """

    def render(done: reviving.Revived) -> None:
        if not done.was_gone:
            console.say(f"Hermes still has {done.session}.")
        elif done.bundle:
            console.say(f"Put {done.session} back into {done.bot}.", fg="green")
        else:
            console.say(f"Rows of {done.session} to put back: {done.rows:,}. Nothing was changed: --apply does it.")
            return
        console.say(f"  Resume: {done.resume}")
        if done.bundle:
            _print_undo(console, done.bundle)

    console.catch_up(patient=True)
    console.answer(reviving.revive(console.vault, session_id, bot, apply=apply), render)


@click.command()
@click.argument("bundle")
@click.option("--session", metavar="ID", help="Only this original. The rest of the change stands.")
@with_console
def restore(console: Console, bundle: str, session: str | None) -> None:
    """Undo a merge, a renaming or a revival. BUNDLE is the path that it printed, or the file's name in the archive.

    Example: hermarium restore 20260622-090000-warehouse-lease-merged-1a2b3c4d.json
    """

    def render(done: restoring.Restored) -> None:
        console.say(f"Restored in {done.bot}: {', '.join(done.sessions)}")
        for note in done.notes:
            console.say(note, fg="yellow")

    console.catch_up(patient=True)
    console.answer(restoring.restore(console.vault, bundle, session), render)


@click.command("purge-archive")
@click.option(
    "--older-than", "days", type=click.FloatRange(min=0), required=True, metavar="DAYS", help="The least age."
)
@click.option("--confirm", is_flag=True, help="Delete them. Without it, nothing is changed.")
@with_console
def purge_archive(console: Console, days: float, confirm: bool) -> None:
    """Delete old restore bundles, whose changes then can't be undone. A dry run without --confirm.

    Example: hermarium purge-archive --older-than 30 --confirm
    """

    def render(done: restoring.Purge) -> None:
        for path in done.bundles:
            console.say(path)
        what = "Deleted bundles" if confirm else "Bundles that --confirm would delete"
        console.say(f"{what}: {len(done.bundles):,} ({done.size:,} bytes).")

    console.answer(restoring.purge(console.vault, days, confirm=confirm), render)


@click.group()
def skill() -> None:
    """Let Hermes run tidy for you.

    Example: hermarium skill install
    """


@skill.command()
@click.option("--bot", metavar="BOT", help="Into this profile, instead of the root.")
@with_console
def install(console: Console, bot: str | None) -> None:
    """Install the tidy skill into a Hermes profile.

    Example: hermarium skill install --bot piccolo
    """
    with console.read() as view:
        path = skills.install(view, bot)
    console.answer({"path": str(path)}, lambda _: console.say(f"Installed {path}. In Hermes, type /hermarium-tidy."))
