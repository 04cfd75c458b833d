"""Prints the public names of the phasegate that is on the path. `make surface` adds the new ones to surface.txt."""

import importlib
import importlib.util
import inspect
import json
import tempfile
from pathlib import Path

import typer
from aws_cdk import App, Stack

from phasegate.cdk import PhaseGate
from phasegate.cli.main import app
from phasegate.pipeline.schemas import input_schema, pipeline_schema

IMPORTS = {
    "phasegate": ["__version__"],
    "phasegate.cdk": ["PhaseGate"],
    "phasegate.health.evidence": ["Evidence"],
    "phasegate.health.interface": ["Check", "Setting", "Settings", "Verdict"],
    "phasegate.impact.api": ["analyze_refs"],
}
PROGRAMS = ("phasegate.__main__", "phasegate.agent.__main__", "phasegate.cdk.app")
CONFIG = """
pipelines:
  build:
    triggers:
      - {schedule: "cron(0 3 * * ? *)", input: {pool: default}}
      - {pattern: {source: [aws.codecommit]}, input: {pool: default}}
    phases: [{name: one, run: "true"}]
"""


def commands(command, line="phasegate"):
    yield f"command {line}"
    for at, param in enumerate(param for param in command.params if param.param_type_name == "argument"):
        yield f"argument {line} {at + 1} {param.name}"
    for param in (param for param in command.params if param.param_type_name == "option"):
        yield from (f"flag {line} {flag}" for flag in (*param.opts, *param.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{line} {name}")


def keys(schema, root, path, above=()):
    """By their paths, so that the names of the schema's own definitions don't count."""
    if (reference := schema.get("$ref")) and reference not in above:
        yield from keys(root["$defs"][reference.rpartition("/")[2]], root, path, (*above, reference))
    yield from (f"value {path} {value}" for value in schema.get("enum", [schema["const"]] if "const" in schema else []))
    for name, inner in schema.get("properties", {}).items():
        yield f"key {path}.{name}"
        yield from keys(inner, root, f"{path}.{name}", above)
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from keys(inner, root, path, above)
    for inner in (
        schema.get("items"),
        schema.get("additionalProperties"),
        *schema.get("patternProperties", {}).values(),
    ):
        yield from keys(inner, root, f"{path}.*", above) if isinstance(inner, dict) else ()


def parameters(name, function):
    """With its place, for one that can be given by position."""
    for at, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield f"parameter {name} {parameter.name}" + f" {at}" * (parameter.kind != parameter.KEYWORD_ONLY)


def python():
    yield from (f"program {name}" for name in PROGRAMS if importlib.util.find_spec(name))
    for module, names in IMPORTS.items():
        yield from (f"import {module}.{name}" for name in names if hasattr(importlib.import_module(module), name))
    yield from parameters("analyze_refs", importlib.import_module("phasegate.impact.api").analyze_refs)
    for name, member in vars(PhaseGate).items():
        if name == "__init__" or not name.startswith("_"):
            yield f"member PhaseGate.{name}"
            yield from parameters(f"PhaseGate.{name}", member) if callable(member) else ()


def template(folder):
    (folder / "phasegate.yaml").write_text(CONFIG)
    stack = Stack(cdk := App(outdir=str(folder / "out"), analytics_reporting=False), "PhaseGate")
    PhaseGate(stack, "Gate", config=folder / "phasegate.yaml")
    found = json.loads(Path(cdk.synth().get_stack_by_name("PhaseGate").template_full_path).read_text())
    yield from (f"output {name}" for name in found["Outputs"])
    yield from (f"resource {name} {resource['Type']}" for name, resource in found["Resources"].items())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        names = {*commands(typer.main.get_command(app)), *python(), *template(Path(scratch))}
    for title, schema in (("file", pipeline_schema()), ("input", input_schema())):
        names |= {*keys(schema, schema, title)}
    print(*sorted(names), sep="\n")
