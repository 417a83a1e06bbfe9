"""The `hermarium` command. Each family of commands is a module, loaded only when one of them runs."""

from importlib import import_module

import click

_FAMILIES = {
    "serving": "serve demo",
    "sync": "sync",
    "history": "bots sessions show search",
    "export": "export",
    "usage": "usage",
    "watch": "jobs memory alerts",
    "trace": "trace capture",
    "discover": "discover",
    "tidy": "cluster compact rename-titles dream revive restore purge-archive skill",
    "connect": "connect",
    "mcp": "mcp",
    "recall": "recall",
    "remote": "push fetch token",
    "ops": "doctor check secrets forget backup load service",
}
_MODULE_OF = {command: family for family, commands in _FAMILIES.items() for command in commands.split()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        module = import_module(f"hermarium.cli.{_MODULE_OF[cmd_name]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)


@click.command(cls=_Commands, invoke_without_command=True, context_settings={"max_content_width": 110})
@click.version_option(package_name="hermarium")
@click.pass_context
def main(context: click.Context) -> None:
    """Keep, show, trace and tidy what your Hermes bots said. With no command, it serves the app.

    Example: hermarium search "warehouse lease"
    """
    if context.invoked_subcommand is None:
        from hermarium.cli.serving import serve

        serve.main([], standalone_mode=True)
