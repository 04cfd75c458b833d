"""Flags and JSON keys are promises, so each must be in docs/commands.md."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import typer

from phasegate.cli.main import app
from phasegate.controller.record import Analysis
from phasegate.views import shapes
from tests.views.nightly import nightly

REFERENCE = (Path(__file__).parents[2] / "docs/commands.md").read_text()
DOCUMENTED_ELSEWHERE = ("check", "replay", "impact", "scan", "simulate")


def flags(command):
    yield from (flag for param in command.params for flag in (*param.opts, *param.secondary_opts) if flag[:2] == "--")
    for name, inner in getattr(command, "commands", {}).items():
        yield from () if name in DOCUMENTED_ELSEWHERE else flags(inner)


def keys(value):
    if isinstance(value, dict):
        yield from value
        value = [inner for key, inner in value.items() if key != "credit"]  # the gate's page has its keys
    for inner in value if isinstance(value, list) else ():
        yield from keys(inner)


def test_the_reference_has_every_flag_and_no_other():
    assert set(flags(typer.main.get_command(app))) == set(re.findall(r"--[a-z][a-z-]+", REFERENCE))


def test_the_reference_has_every_key_of_status():
    story, _ = nightly()
    story.run = replace(story.run, params={}, impact=Analysis("t", "p", None, "low", 1, "internal"))
    section = REFERENCE.partition("## status")[2].partition("## logs")[0]
    assert set(keys(shapes.whole(SimpleNamespace(), story))) - set(re.findall(r"`(\w+)`", section)) == set()
