"""Parses as much of a Python file as will parse, and reads small pieces of its tree."""

import ast
import re
import warnings

from phasegate.impact.languages.facts import UNKNOWN, last, position
from phasegate.impact.languages.python.newer import respelled

Function = ast.FunctionDef | ast.AsyncFunctionDef
STATEMENT = re.compile(r"(?:@|(?:async +)?def |class |import |from \S+ import |[A-Za-z_]\w* *[:=])")


def attempt(text: str) -> list[ast.stmt] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse(text: str) -> tuple[list[ast.stmt], list[tuple[int, str]]]:
    """The top-level statements, and the first line and text of each block that does not parse."""
    if (body := attempt(text)) is not None:
        return body, []
    text = respelled(text)
    if (body := attempt(text)) is not None:
        return body, []
    lines = text.split("\n")
    starts = [0] + [n for n in range(1, len(lines)) if STATEMENT.match(lines[n]) and not lines[n - 1].startswith("@")]
    body, broken = [], []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        block = "\n".join(lines[start:end])
        if (statements := attempt(block)) is None:
            broken.append((start + 1, block))
        else:
            body += [ast.increment_lineno(statement, start) for statement in statements]
    return body, broken


def end_of(node: ast.stmt) -> int:
    return position(node.end_lineno or 0, node.end_col_offset or 0)


def written(node: ast.AST | None) -> str:
    """The chain of an expression, with local names left as they are."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return f"{written(node.value)}.{node.attr}"
    if isinstance(node, ast.Call):
        return written(node.func) + "()"
    return written(node.value) if isinstance(node, ast.Await) else UNKNOWN


def literal(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def template(node: ast.AST | None) -> str | None:
    """The text of a string expression, with `{}` for each computed part."""
    if isinstance(node, ast.JoinedStr):
        return "".join(literal(part) or "{}" for part in node.values)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        left, right = template(node.left), template(node.right)
        return None if left is None and right is None else (left or "{}") + (right or "{}")
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) and (text := template(node.left)):
        return re.sub(r"%(?:\(\w+\))?[sdr]", "{}", text)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "format":
        text = literal(node.func.value)
        return text and re.sub(r"\{[^{}]*\}", "{}", text)
    return literal(node)


def argument(call: ast.Call, index: int | None, *keywords: str) -> ast.expr | None:
    if index is not None and index < len(call.args):
        return call.args[index]
    return next((keyword.value for keyword in call.keywords if keyword.arg in keywords), None)


def elements(node: ast.AST | None) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else []


def url_of(node: ast.AST | None) -> str | None:
    """The text of a route's path, with `${name}` for each constant."""
    if isinstance(node, ast.Name | ast.Attribute):
        return f"${{{written(node)}}}"
    if isinstance(node, ast.JoinedStr | ast.BinOp):
        parts = node.values if isinstance(node, ast.JoinedStr) else (node.left, node.right)
        return "".join(url_of(part) or "" for part in parts)
    return url_of(node.value) if isinstance(node, ast.FormattedValue) else template(node)


def unwrapped(node: ast.expr | None) -> tuple[str, list[str]]:
    """The view behind `View.as_view()` and behind wrappers such as `login_required(view)`; and those wrappers."""
    if isinstance(node, ast.Call) and last(written(node.func)) != "as_view" and node.args:
        view, wrappers = unwrapped(node.args[0])
        return view, [written(node.func).removesuffix("()"), *wrappers]
    return written(node).removesuffix(".as_view()").removesuffix("()"), []
