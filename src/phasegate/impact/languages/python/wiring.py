"""The run-time wiring of Flask, FastAPI, Django, pytest and importlib."""

import ast
import re

from phasegate.impact.languages.builder import Builder
from phasegate.impact.languages.facts import ABSOLUTE, FILE, FIXTURE, INJECT, Dynamic, Import, Wire, last, parent
from phasegate.impact.languages.python.syntax import argument, elements, literal, template, written

VERBS = {"get", "post", "put", "patch", "delete", "head", "options", "websocket"}
HOOKS = {"before_request", "after_request", "teardown_request", "errorhandler", "middleware", "exception_handler"}
APP_HOOKS = {"before_app_request", "after_app_request", "teardown_app_request", "app_errorhandler"}
INJECTORS = {"Depends", "Security"}
ROUTES = {"add_url_rule": 2, "add_api_route": 1, "add_route": 1}
MOUNTS = {"register_blueprint", "include_router"}
PATTERNS = {"path", "re_path"}
FIXTURE_CALLS = {"usefixtures", "getfixturevalue"}
OTHERS = {"add_middleware", "add_resource", "mount", "register", "resolve", "get"}
CALLS = {*ROUTES, *MOUNTS, *PATTERNS, *FIXTURE_CALLS, *HOOKS, *OTHERS}


def methods(call: ast.Call, default: str) -> list[str]:
    return [(literal(item) or "ANY").upper() for item in elements(argument(call, None, "methods"))] or [default]


def handler(node: ast.expr | None) -> str:
    """The view behind `View.as_view()` and behind wrappers such as `login_required(view)`."""
    if isinstance(node, ast.Call) and last(written(node.func)) != "as_view" and node.args:
        return handler(node.args[0])
    return written(node).removesuffix(".as_view()")


def shared_dependencies(out: Builder, call: ast.Call, owner: str) -> None:
    for item in elements(argument(call, None, "dependencies")):
        if isinstance(item, ast.Call) and item.args:
            out.wires.append(Wire("middleware", out.scope, item.lineno, owner, written(item.args[0])))


def decorated(out: Builder, decorator: ast.expr, name: str) -> None:
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    chain, subject = written(call.func), f"{FILE}.{name}"
    owner, verb, line = parent(chain), last(chain), decorator.lineno
    if verb == "fixture":
        if alias := literal(argument(call, None, "name")):
            out.hold(alias, subject)
        if getattr(argument(call, None, "autouse"), "value", False):
            out.wires.append(Wire("autouse", out.scope, line, "", subject))
    elif verb == "inject":
        out.dynamics.append(Dynamic("injection", name, line))
    elif owner and (verb in HOOKS or verb in APP_HOOKS):
        out.wires.append(Wire("middleware", out.scope, line, "" if verb in APP_HOOKS else owner, subject))
    elif owner and (verb in VERBS or verb in ("route", "api_route")):
        path = template(argument(call, 0, "path", "rule"))
        if path is not None and path[:1] in ("/", "{", ""):
            for method in methods(call, verb.upper() if verb in VERBS else "GET"):
                out.wires.append(Wire("route", out.scope, line, owner, subject, path, method))


def registered(out: Builder, call: ast.Call, name: str) -> None:
    owner, first = parent(written(call.func)), argument(call, 0)

    def wire(kind: str, subject: str, path: str | None = "", method: str = "", on: str = owner) -> None:
        out.wires.append(Wire(kind, out.scope, call.lineno, on, subject, path or "", method))

    if name in ("get", "resolve"):
        if owner.lower().endswith(("container", "injector")):
            out.dynamics.append(Dynamic("injection", out.scope, call.lineno))
    elif name in FIXTURE_CALLS:
        for fixture in filter(None, map(literal, call.args)):
            out.use(FIXTURE, fixture, call.lineno, INJECT)
    elif name in ROUTES:
        view = argument(call, ROUTES[name], "view_func", "endpoint" if ROUTES[name] == 1 else "")
        for method in methods(call, "ANY" if written(view).endswith("as_view()") else "GET"):
            wire("route", handler(view), template(first), method)
    elif name in MOUNTS:
        prefix = template(argument(call, None, "url_prefix", "prefix"))
        wire("mount", written(first), prefix, "replace" if prefix and name == "register_blueprint" else "")
        shared_dependencies(out, call, written(first))
    elif owner and (name == "add_middleware" or name in HOOKS) and isinstance(first, ast.Name | ast.Attribute):
        if name not in ("errorhandler", "exception_handler"):
            wire("middleware", written(first))
    elif len(call.args) > 1:
        second, path = call.args[1], template(first)
        if name == "add_resource":
            wire("route", written(first), template(second), "ANY")
        elif path is None:
            return
        elif name == "mount" and path.startswith("/"):
            wire("mount", written(second), path)
        elif name == "register" and owner.endswith("router"):
            wire("route", written(second), path + "/", "ANY")
        elif name in PATTERNS and isinstance(second, ast.Call) and written(second.func) == "include":
            child = next(iter(elements(argument(second, 0))), argument(second, 0))
            subject = f"{ABSOLUTE}.{literal(child)}" if literal(child) else written(child).removesuffix(".urls")
            wire("mount", subject, path.strip("^$"), on=FILE)
        elif name in PATTERNS:
            wire("route", handler(second), path.strip("^$"), "ANY", on=FILE)


def assigned(out: Builder, name: str, value: ast.expr | None) -> None:
    if isinstance(value, ast.Call):
        if value.keywords and last(written(value.func)) in ("Blueprint", "APIRouter", "FastAPI"):
            prefix = template(argument(value, None, "url_prefix", "prefix")) or ""
            out.wires.append(Wire("prefix", out.scope, value.lineno, name, "", prefix))
            shared_dependencies(out, value, name)
    elif name == "MIDDLEWARE":
        for item in elements(value):
            out.wires.append(Wire("middleware", out.scope, item.lineno, "", f"{ABSOLUTE}.{literal(item)}"))
    elif name == "pytest_plugins" and value:
        for item in elements(value) or [value]:
            out.imports.append(Import(literal(item) or "", "*", "", item.lineno))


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
