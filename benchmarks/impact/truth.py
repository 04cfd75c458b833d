"""Which test files execute each function. Shares no code with the analysis that it judges."""

import ast
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

from benchmarks.impact.projects import Project

Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Case:
    path: str
    symbol: str
    line: int  # Of the first statement after the docstring.
    tests: frozenset[str]


def functions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        named = isinstance(child, Function | ast.ClassDef)
        yield from functions(child, f"{prefix}{child.name}." if named else prefix)


def tests_by_line(project: Project) -> dict[str, dict[int, set[str]]]:
    query = """select path, context, numbits from line_bits
               join file on file.id = file_id join context on context.id = context_id where context != ''"""
    found: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    merged: dict[tuple[str, str], int] = defaultdict(int)
    with closing(sqlite3.connect(project.coverage)) as database:
        for path, context, bits in database.execute(query):
            merged[path, context.split("::")[0]] |= int.from_bytes(bits, "little")
    for (path, test), bits in merged.items():
        for line in range(bits.bit_length()):
            if bits >> line & 1:
                found[path][line].add(test)
    return found


def cases(project: Project) -> list[Case]:
    """Every function that a test executes, that has a body on lines of its own and a name unique in its file."""
    found = []
    for path, lines in sorted(tests_by_line(project).items()):
        if not path.endswith(".py") or "/tests/" in path or "/test/" in path:
            continue  # A template, or a test that lies inside the package.
        tree = ast.parse((project.repo / path).read_bytes())
        defined = [
            (name, node)
            for name, node in functions(tree)
            if not any(ast.unparse(decorator).endswith("overload") for decorator in node.decorator_list)
        ]
        counts = Counter(name for name, _ in defined)
        for name, node in defined:
            body = node.body[1:] if ast.get_docstring(node) is not None else node.body
            if not body or body[0].lineno == node.lineno or counts[name] > 1:
                continue
            first = min(part.lineno for part in (body[0], *getattr(body[0], "decorator_list", ())))
            own = set(range(first, node.end_lineno + 1))
            for _, inner in functions(node):
                own -= set(range(inner.body[0].lineno, inner.end_lineno + 1))
            if tests := frozenset(test for line in own for test in lines.get(line, ())):
                found.append(Case(path, name, first, tests))
    return found
