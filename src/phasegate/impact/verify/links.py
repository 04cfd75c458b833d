"""The ways in which one piece of code may come to run another. The model gives each a chance, from its traits."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from phasegate.impact.graph.index import Node
from phasegate.impact.graph.resolve import Value
from phasegate.impact.graph.routes import Routes
from phasegate.impact.graph.uses import COMMON_NAMES, Graph, Use
from phasegate.impact.languages import facts
from phasegate.impact.languages.facts import CALLABLE, Symbol, last, parent
from phasegate.impact.verify.branches import branches
from phasegate.impact.verify.special import FAMILIES, SAME_SYNTAX

KEY = re.compile(r"""["'](\w+)["']\s*[:,]""")
PREFIX = re.compile(r"^(?:_*[A-Za-z]+_(?=\w)|[a-z]+(?=[A-Z]))")


class Link(NamedTuple):
    user: Node
    traits: tuple[str, ...]
    line: int
    is_sure: bool = False  # The code names the symbol, beyond doubt.
    needs: Node | None = None  # A class that must be in use for the link to hold.
    conditions: tuple[str, ...] = ()  # The words of the branches around it.
    key: str = ""  # The key of a table or the end of a computed name, by which data chooses the link.
    peers: tuple[str, ...] = ()  # The other keys that it may choose.
    twin: Node | None = None  # A class whose use makes the link likely: `For` for `visit_For`.


def scale(name: str, number: int) -> str:
    """A trait for a count: `2+ users`, `4+ users` and so on."""
    return f"{min(16, 1 << number.bit_length() >> 1)}+ {name}"


class Links:
    def __init__(self, graph: Graph, routes: Routes) -> None:
        self.graph, self.index, self.routes = graph, graph.index, routes
        self.sources: dict[str, list[str]] = {}
        self.operated: dict[str, dict[Node, list[tuple[Node, int]]]] = {}
        self.keys: dict[tuple[Node, str | None], tuple[str, ...]] = {}
        self.known: dict[Node, list[Link]] = {}

    def lines(self, path: str) -> list[str]:
        if path not in self.sources:
            self.sources[path] = self.index.tree.text(path).split("\n")
        return self.sources[path]

    def line(self, path: str, number: int) -> str:
        """A removed symbol may lie beyond the end of its file."""
        return "".join(self.lines(path)[number - 1 : number])

    def source(self, node: Node) -> str:
        symbol = self.index.symbol(node)
        return "\n".join(self.lines(node[0])[symbol.line - 1 : facts.line_of(symbol.end)]) if symbol else ""

    def peers(self, node: Node, prefix: str | None) -> tuple[str, ...]:
        """The members of a symbol that have this prefix, without it; for None, the keys in its code."""
        if (node, prefix) not in self.keys:
            if prefix is None:
                found = KEY.findall(self.source(node))
            else:
                names = (last(name) for _, name in self.graph.members(node))
                found = [name[len(prefix) :] for name in names if name.startswith(prefix)]
            self.keys[node, prefix] = tuple(dict.fromkeys(map(str.lower, found)))
        return self.keys[node, prefix]

    def is_at_import(self, use: Use) -> bool:
        """Whether a call is made once, as its file loads: by a decorator, or outside any function."""
        user = self.index.symbol(use.node)
        if use.how != facts.CALL or user is None or self.index.name != "python":
            return False
        if user.kind in CALLABLE and use.line >= user.line:
            return False
        scope = parent(use.scope)
        while scope and self.index.kind((use.path, scope)) not in CALLABLE:
            scope = parent(scope)
        return not scope

    def kind_of(self, use: Use, symbol: Symbol) -> str:
        if use.how in (facts.TYPE, facts.BASE):
            return "type" if use.how == facts.TYPE else "base"
        if use.how == facts.QUALIFIER and symbol.kind == "class":
            return "qualifier"
        if symbol.kind in CALLABLE and self.is_at_import(use):
            return "import"
        if use.how != facts.VALUE or symbol.kind == "variable" or any("property" in mark for mark in symbol.decorators):
            return "call"
        if self.index.kind(use.node) == "variable":
            return "table"
        if symbol.kind != "class":
            return "value"
        return "type" if re.search(r"isinstance|issubclass|except ", self.line(use.path, use.line)) else "class"

    def guarded(self, link: Link) -> Link:
        lines = self.lines(link.user[0])
        kinds, words = branches(lines, link.line) if link.line <= len(lines) else ([], ())
        return link._replace(traits=(*link.traits, *kinds), conditions=words)

    def named(self, use: Use, node: Node, symbol: Symbol, owner: Node | None) -> Link:
        name, kind, basis = last(symbol.name), self.kind_of(use, symbol), use.basis
        is_sure = basis in ("resolved", "dispatch") and kind not in ("type", "qualifier")
        needs = None if basis == "resolved" else owner
        traits: tuple[str, ...] = (kind, basis)
        if basis == "guess":
            rivals = scale("rivals", len(self.graph.by_name.get(name, ())))
            traits = kind, "common name" if name in COMMON_NAMES else basis, rivals
        elif basis == "computed":
            prefix = found[0] if use.how == facts.CALL and (found := PREFIX.match(name)) else ""
            key, peers = name[len(prefix) :], self.peers((node[0], parent(node[1])), prefix)
            twin = self.graph.classes.get(key)
            traits = kind, "prefixed" if use.how == facts.CALL else basis, *(("twin",) if twin else ())
            return Link(use.node, traits, use.line, False, needs, (), key, peers, twin)
        if use.path in self.index.tests:
            in_a_test = (f"{trait} in a test" for trait in traits[:2])
            return Link(use.node, (*in_a_test, *traits), use.line, is_sure, needs)
        link = Link(use.node, traits, use.line, is_sure, needs)
        if kind in ("table", "value", "class") and (found := KEY.search(self.line(use.path, use.line))):
            link = link._replace(traits=(*traits, "keyed"), key=found[1], peers=self.peers(use.node, None))
        return self.guarded(link) if use.guards else link

    def unnamed(self, node: Node, symbol: Symbol, owner: Node | None) -> Iterator[Link]:
        """Ways to run a symbol without naming it."""
        name, outer = last(node[1]), (node[0], parent(node[1]))
        in_test = self.index.is_test_code(node[0])
        if owner and node[0] in self.index.tests:
            yield Link(owner, ("member of a test",), symbol.line, True)
        elif owner and (name == self.index.language.constructor or symbol.kind == "variable"):
            yield Link(owner, ("field" if symbol.kind == "variable" else "constructor",), symbol.line)
        elif name.endswith("__") and outer[1]:
            yield Link(owner or outer, ("special", f"special: {FAMILIES.get(name, 'other')}"), symbol.line)
        elif owner:
            is_used = any(use.basis != "computed" for use in self.graph.users(node))
            resolver = self.graph.resolver
            bases = (base for ancestor in resolver.lineage(owner) for base in resolver.bases(ancestor))
            foreign = ("foreign base",) if any(base is None or base.kind != "symbol" for base in bases) else ()
            yield Link(owner, ("member" if is_used else "hook", *foreign), symbol.line)
        elif outer[1]:
            is_called = any(use.how == facts.CALL for use in self.graph.users(node))
            kind = "nested in a test" if in_test else "nested and called" if is_called else "nested"
            link = Link(outer, (kind,), symbol.line, self.index.kind(outer) != "variable")
            yield link if in_test else self.guarded(link)
            if not is_called and self.index.kind(outer) in CALLABLE:  # A wrapper runs with what it wraps.
                made = (use for use in self.graph.users(outer) if use.basis == "resolved" and self.is_at_import(use))
                yield from (Link(use.node, ("wrapper",), use.line, True) for use in made)
        for mark in symbol.decorators:  # `@app.route` and `@cli.command` hand the function to an object.
            holder = self.graph.resolver.resolve(*outer, parent(mark)) if "." in mark else None
            if holder and holder.kind == "symbol" and node not in self.routes.by_handler:
                yield Link(holder.node, ("registered",), symbol.line)

    def quoted(self, node: Node, symbol: Symbol, owner: Node | None) -> Iterator[Link]:
        """From a string that names the symbol: generated code, or the name of a hook."""
        name = last(node[1])
        is_visible = symbol.kind != "variable" and not name.endswith("__") and (owner or name == node[1])
        for file in self.index.quoters.get(name, ()) if is_visible and not self.index.is_test_code(node[0]) else ():
            for scope, line, how in file.outline.quotes[name]:
                if (file.path, scope) != node and not (owner and how == "call"):
                    traits = ("quoted", f"quoted {how}", *(("common name",) if name in COMMON_NAMES else ()))
                    yield self.guarded(Link((file.path, scope), traits, line, False, owner))

    def operands(self, method: str) -> dict[Node, list[tuple[Node, int]]]:
        """Where syntax calls a special method, by the class of the value."""
        if method not in self.operated:
            found = self.operated[method] = {}
            resolver = self.graph.resolver
            for path, file in self.index.files.items():
                for scope, chain, line in file.outline.operands.get(method, ()):
                    value = resolver.held(resolver.resolve(path, scope, chain))
                    if value and value.kind == "instance":
                        found.setdefault(value.node, []).append(((path, scope), line))
        return self.operated[method]

    def by_syntax(self, node: Node) -> Iterator[Link]:
        """`x[key]`, `len(x)`, `with x` and the like, where `x` is known to have this special method."""
        name = last(node[1])
        for holder, places in self.operands(SAME_SYNTAX.get(name, name)).items() if name.endswith("__") else ():
            if self.graph.resolver.inherited(holder, name) == Value("symbol", *node):
                yield from (Link(user, ("syntax",), line, True) for user, line in places)

    def wired(self, node: Node, symbol: Symbol) -> Iterator[Link]:
        """Through an autouse fixture, through middleware, or by a request to a URL."""
        for wire in self.index.files[node[0]].outline.wires if symbol.decorators else ():
            if wire.kind == "autouse" and wire.subject == f"{facts.FILE}.{node[1]}":
                users = [path for path, item in self.index.importers.get(node[0], {}).items() if not item]
                yield from (Link((path, ""), ("wired",), 1, True) for path in users if path in self.index.tests)
        for endpoint, _, line in self.routes.passing_through(node):
            if self.index.symbol(endpoint.handler):
                yield Link(endpoint.handler, ("wired",), line, True)
        for url in dict.fromkeys(endpoint.url.rstrip("/") for endpoint in self.routes.by_handler.get(node, ())):
            parts = re.split(r"\(\?P<.*?\)|<[^>]*>|\{[^}]*\}|:\w+", url)
            holders = [path for path in sorted(self.index.tests) if url and parts[0] in self.index.tree.text(path)]
            pattern = "[^/\\s]+?".join(map(re.escape, parts)) + r"""/?["'`?]"""
            for path in holders:
                text = self.index.tree.text(path)
                if match := re.search(r"""["'`}]""" + pattern, text):
                    line = text.count("\n", 0, match.start()) + 1
                    yield Link((path, self.index.files[path].at_line(line).name), ("wired",), line, True)

    def of(self, node: Node) -> list[Link]:
        if node not in self.known:
            symbol, owner, tests = self.index.symbol(node), self.graph.resolver.owner(node), self.index.tests
            found: dict[tuple[object, ...], Link] = {}
            if symbol and node[1]:
                uses = {
                    (use.node, use.how, use.basis, use.path not in tests and use.guards and use.line): use
                    for use in reversed(self.graph.users(node))
                }
                users = scale("users", len({use.node for use in uses.values() if use.path not in tests}))
                for link in (
                    *(self.named(use, node, symbol, owner) for use in uses.values()),
                    *self.unnamed(node, symbol, owner),
                    *self.quoted(node, symbol, owner),
                    *self.by_syntax(node),
                    *self.wired(node, symbol),
                ):
                    path = link.user[0]
                    place = ("from a test",) if path in tests else (users, "same file") if path == node[0] else (users,)
                    whole = Link(link.user, link.traits + place, *link[2:])
                    found.setdefault((link.user, link.traits, link.conditions, link.key), whole)
            self.known[node] = list(found.values())
        return self.known[node]
