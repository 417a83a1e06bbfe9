"""The `hermarium` command. Each family of commands is a module, loaded only when one of them runs."""

import atexit
import gc
from importlib import import_module

import click

lazy from hermarium.cli.serving import serve

# For each job, the modules that hold its commands.
_JOBS = {
    "Start here": {"serving": "serve demo", "sync": "sync", "discover": "discover"},
    "Read the history": {"history": "bots sessions show search", "export": "export"},
    "Watch the bots": {"usage": "usage", "watch": "jobs memory alerts", "trace": "trace capture"},
    "Tidy Hermes": {"tidy": "cluster compact rename-titles dream revive restore purge-archive skill"},
    "Connect agents": {"connect": "connect", "mcp": "mcp", "recall": "recall"},
    "Gather many machines": {"remote": "push fetch token"},
    "Look after the vault": {"ops": "doctor check secrets forget backup load service", "completion": "completion"},
}
_MODULE_OF = {name: module for job in _JOBS.values() for module, names in job.items() for name in names.split()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for job, modules in _JOBS.items():
            commands = (self.get_command(ctx, name) for names in modules.values() for name in names.split())
            with formatter.section(job):
                formatter.write_dl([(each.name or "", each.get_short_help_str(200)) for each in commands if each])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        module = import_module(f"hermarium.cli.{_MODULE_OF[cmd_name]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)


@click.command(cls=_Commands, invoke_without_command=True, context_settings={"max_content_width": 110})
@click.version_option(package_name="hermarium")
@click.pass_context
def main(context: click.Context) -> None:
    """Keep, search, watch and tidy what your Hermes bots said. With no command, it serves the app.

    Example: hermarium search "warehouse lease"
    """
    # Looking for garbage while the libraries load, and at the exit, each take a tenth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if context.invoked_subcommand is None:
        serve.main([], standalone_mode=True)
