"""The interface that every language implements, and the facts that it yields about one file.

Expressions are written as chains, the same in every language: `Service().repo.save` is a name followed by members,
with `()` for the result of a call or an instance of a type. A chain may also start with one of the roots below.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple, Protocol

UNKNOWN = "?"
BUILTIN = "!"  # A string, a list or another value of the language itself.
SELF = "$self"
SUPER = "$super"
FILE = "="  # The file's own top level.
ABSOLUTE = "&"  # The root of all modules, for dotted paths in strings.
FIXTURE = "@"  # The pytest fixtures in reach.

CALLABLE = ("function", "method")  # Kinds of symbols.

# How a reference uses the name.
VALUE, CALL, TYPE, BASE, INJECT, QUALIFIER = range(6)

# Scope, receiver chain ("" for a bare name), line, how, and the number of conditions around it.
# A plain tuple, because a large project has a million of them.
Reference = tuple[str, str, int, int, int]

# The functions that a detail may leave out, each by its line and the position of its end.
Skip = Container[tuple[int, int]]


def position(line: int, column: int) -> int:
    return line << 12 | min(column, 4095)


def line_of(at: int) -> int:
    return at >> 12


def join(scope: str, name: str) -> str:
    return f"{scope}.{name}" if scope else name


def parent(name: str) -> str:
    return name.rpartition(".")[0]


def last(name: str) -> str:
    return name.rpartition(".")[2]


def prefixes(name: str) -> set[str]:
    parts = name.split(".")
    return {".".join(parts[:length]) for length in range(1, len(parts) + 1)}


class Symbol(NamedTuple):
    name: str  # Dotted within the file; "" is the module.
    kind: str  # module, function, method, class, type or variable.
    line: int
    body: int  # The first line that runs only when the symbol is called.
    start: int  # Positions, decorators included.
    end: int
    exported: bool = False
    bases: tuple[str, ...] = ()
    decorators: tuple[str, ...] = ()


class Import(NamedTuple):
    spec: str
    name: str  # "" for the module itself, "*" for all its names.
    alias: str  # The dotted name that it binds; "" if it binds none.
    line: int
    exported: bool = False
    quoted: bool = False  # Only a string that looks like a module.


class Wire(NamedTuple):
    """What a framework connects at run time."""

    kind: str  # route, action (a route once its owner is mounted), mount, prefix, middleware or autouse.
    scope: str
    line: int
    owner: str  # Chain of the app or router; "" for the whole service.
    subject: str  # Chain of the handler, child router or middleware.
    path: str = ""
    method: str = ""
    name: str = ""  # By which code asks for the route's URL.


class Dynamic(NamedTuple):
    """A name that is computed at run time."""

    kind: str  # member, import, eval or injection.
    scope: str
    line: int
    receiver: str = ""
    prefix: str = ""


class Outline(NamedTuple):
    """What the graph needs of every file. It is cached."""

    symbols: list[Symbol]
    imports: list[Import]
    references: dict[str, list[Reference]]
    values: dict[str, tuple[str, str]]  # `name` or `function()` to the scope and chain of its value.
    wires: list[Wire]
    dynamics: list[Dynamic]
    error_line: int  # The first line that does not parse, or 0.


class Parameter(NamedTuple):
    name: str
    type: str
    required: bool
    kind: str = "positional"  # Or keyword, rest, rest_keyword.


class Signature(NamedTuple):
    """Of a function, or of a field: then `returns` is its type, and `required` says that it has no default."""

    parameters: tuple[Parameter, ...]
    returns: str
    is_async: bool = False
    required: bool = False


class Text(NamedTuple):
    value: str  # `{}` stands for each computed part.
    at: int
    built: bool


class Argument(NamedTuple):
    keyword: str
    source: str
    text: Text | None


class Call(NamedTuple):
    """A call as written. `x[key]` counts as a call of `x.__getitem__`, `__setitem__` or `__delitem__`."""

    chain: str
    at: int
    arguments: tuple[Argument, ...]
    in_loop: bool
    in_async: bool
    in_transaction: bool


class Detail(NamedTuple):
    """What the surfaces need, of the few files near a change."""

    tokens: list[tuple[int, str]]  # The code without comments, layout and top-level imports.
    signatures: list[tuple[int, Signature]]
    calls: list[Call]
    texts: list[Text]


class Modules(Protocol):
    def find(self, importer: str, spec: str) -> tuple[str, ...]:
        """The files that an import names; none if it is outside the repo."""

    def loaded_with(self, path: str, is_test: bool) -> Iterable[str]:
        """The files that come with this one although it does not import them."""

    def is_test(self, path: str, outline: Outline) -> bool:
        """Whether a test runner collects the file."""


class Language(NamedTuple):
    outline: Callable[[str, str], Outline]
    detail: Callable[[str, str, Skip], Detail]
    modules: Callable[[Sequence[str], Callable[[str], str]], Modules]
    constructor: str = ""
    named_arguments: bool = False  # Callers may depend on the names of parameters.
    members_in_scope: bool = False  # A method may name the members of its class without a receiver.
    structural: bool = False  # Methods may lie in any file of the package, and interfaces are met without saying so.
