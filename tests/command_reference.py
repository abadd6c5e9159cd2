"""Writes docs/commands.md for cog, from the commands' own help."""

import click

from thinkledger.cli import SECTIONS, main


def command_reference():
    root = click.Context(main, info_name="thinkledger", terminal_width=110, **main.context_settings)
    commands = {name: main.get_command(root, name) for name in main.list_commands(root)}
    lines = ["| Task | Command | What it does |", "|---|---|---|"]
    for section, names in SECTIONS.items():
        for place, name in enumerate(names):
            summary = commands[name].get_short_help_str(100)
            lines.append(f"| {'' if place else section} | [`{name}`](#{name}) | {summary} |")
    for name, command in commands.items():
        text = command.get_help(click.Context(command, info_name=name, parent=root))
        lines += ["", f"## {name}", "", "```text", *(line.rstrip() for line in text.splitlines()), "```"]
    return "\n".join(lines)
