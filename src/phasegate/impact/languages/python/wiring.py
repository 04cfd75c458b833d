"""What Python connects at run time: pytest's fixtures, containers, computed imports and the web frameworks."""

import ast
import re

from phasegate.impact.frameworks import django, flask_fastapi
from phasegate.impact.languages.builder import Builder
from phasegate.impact.languages.facts import FILE, FIXTURE, INJECT, Dynamic, Import, Wire, last, parent
from phasegate.impact.languages.python.syntax import argument, elements, literal, written

FIXTURE_CALLS = {"usefixtures", "getfixturevalue"}
CALLS = {*django.CALLS, *flask_fastapi.CALLS, *FIXTURE_CALLS, "resolve", "get"}


def decorated(out: Builder, decorator: ast.expr, name: str) -> None:
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    verb, subject, line = last(written(call.func)), f"{FILE}.{name}", decorator.lineno
    if verb == "fixture":
        if alias := literal(argument(call, None, "name")):
            out.hold(alias, subject)
        if getattr(argument(call, None, "autouse"), "value", False):
            out.wires.append(Wire("autouse", out.scope, line, "", subject))
    elif verb == "inject":
        out.dynamics.append(Dynamic("injection", name, line))
    else:
        flask_fastapi.decorated(out, call, line, name)


def registered(out: Builder, call: ast.Call, name: str) -> None:
    if name in django.CALLS:
        django.registered(out, call, name)
    elif name in flask_fastapi.CALLS:
        flask_fastapi.registered(out, call, name)
    elif name in FIXTURE_CALLS:
        for fixture in filter(None, map(literal, call.args)):
            out.use(FIXTURE, fixture, call.lineno, INJECT)
    elif parent(written(call.func)).lower().endswith(("container", "injector")):
        out.dynamics.append(Dynamic("injection", out.scope, call.lineno))


def assigned(out: Builder, name: str, value: ast.expr | None) -> None:
    if isinstance(value, ast.Call):
        flask_fastapi.assigned(out, name, value)
    elif name == "pytest_plugins" and value:
        for item in elements(value) or [value]:
            out.imports.append(Import(literal(item) or "", "*", "", item.lineno))
    else:
        django.assigned(out, name, value)


def import_prefix(out: Builder, call: ast.Call, spec: str, is_package: bool) -> str:
    """The known start of a computed module name; as a path from `./` if it starts at the file's own package."""
    name, rest = argument(call, 0, "name"), spec.partition("{}")[0]
    if re.match(r"\.(?!\.)", spec):
        root = argument(call, 1, "package")
    elif spec.startswith("{}.") and isinstance(name, ast.JoinedStr) and isinstance(name.values[0], ast.FormattedValue):
        root, rest = name.values[0].value, spec[2:].partition("{}")[0]
    else:
        return rest
    chain = written(root)
    if package := literal(root):
        return package + rest
    if chain == "__package__" or (chain == "__name__" and is_package):
        return "." + rest.replace(".", "/")
    for item in out.imports:
        if chain == f"{item.alias}.__name__" and not item.spec.startswith("."):
            return ".".join(filter(None, (item.spec, item.name))) + rest
    return spec.partition("{}")[0]
