"""Estimates how many tests of each test file run a symbol, from the links that lead to it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from phasegate.impact.graph.index import Index, Node
from phasegate.impact.languages.facts import last, parent
from phasegate.impact.verify.clues import ByTest, Clues, greatest
from phasegate.impact.verify.links import Link, Links
from phasegate.impact.verify.model import LEAST, model

MOST_NODES, MOST_LINKS, MOST_STEPS = 400, 4000, 100_000  # These bound the time, however large the repo.
ROUNDS, NOTABLE = 4, 1.2  # Cycles are gone round again while an estimate grows by this factor.
MOST_PER_HELPER = 3.0  # However many tests use a helper in a test file, they are much alike.
OUTSIDE_A_TEST = 0.1  # What code in a test file counts for when it is in no test function.
WORTH_A_LOOK = 0.75  # A link that is unlikely as a rule may be likely for some test, so it is explored early.
NOTHING: ByTest = {}


class Step(NamedTuple):
    """Where the likeliest way from a node to the change goes next."""

    chance: float
    line: int
    towards: Node | None
    sure_steps: int  # How far the change is, if every link on the way is sure; else -1.


class Signs(NamedTuple):
    """How much the words of each test file speak for a link, and the most that any do."""

    by_test: ByTest
    strongest: float


def weigh(clues: dict[str, ByTest], weights: dict[str, float]) -> Signs:
    total: ByTest = {}
    for name, found in clues.items():
        weight = weights[name]
        for path, strength in found.items():
            total[path] = total.get(path, 0) + weight * strength * strength
    return Signs(total, math.log1p(5 * max(total.values(), default=0)))


def is_end(index: Index, node: Node) -> bool:
    """A test function, which nothing but the runner calls."""
    return node[0] in index.tests and last(node[1]).lower().startswith("test") and index.kind(node) != "class"


def own_runs(index: Index, node: Node) -> float:
    """Of a node in a test file. Outside Python, tests may be callbacks without a name."""
    return 1.0 if index.name != "python" or is_end(index, node) else OUTSIDE_A_TEST


class Reach:
    def __init__(self, links: Links, clues: Clues, starts: Collection[Node]) -> None:
        self.links, self.index, self.clues, self.starts, self.model = links, links.index, clues, starts, model()
        self.owners = [(path, parent(name)) for path, name in starts if parent(name)]
        self.steps = {node: Step(1.0, 1, None, 0) for node in starts}
        self.expanded: dict[Node, list[Link]] = {}
        self.of_nodes: dict[Node, Signs] = {}
        self.of_links: dict[tuple[object, ...], Signs] = {}
        self.explore()

    def explore(self) -> None:
        """Walks against the links, the likeliest first, and on to the classes that they need."""
        priorities = dict.fromkeys(self.owners, WORTH_A_LOOK) | dict.fromkeys(self.starts, 1.0)
        queue = sorted((-priority, node) for node, priority in priorities.items())
        nodes, links = MOST_NODES + len(queue), MOST_LINKS + 10 * len(queue)
        while queue and nodes > 0 and links > 0:
            priority, node = heapq.heappop(queue)
            if node in self.expanded:
                continue
            found = self.expanded[node] = self.links.of(node)
            nodes, links = nodes - 1, links - len(found)
            for link in found:
                chance = 0.9 if link.is_sure else WORTH_A_LOOK if link.key else self.model.gate(link.traits).chance
                worth = -priority * chance
                # The users of a hub are much alike, so each of them is worth less of the budget.
                for other, onward in ((link.user, worth / len(found) ** 0.5), (link.needs, worth), (link.twin, worth)):
                    if other and onward > priorities.get(other, 0) and not is_end(self.index, other):
                        priorities[other] = onward
                        heapq.heappush(queue, (-onward, other))
        self.trace()

    def trace(self) -> None:
        """Finds the best way from each node to the change: a sure one if there is one, and of those the likeliest."""
        queue, done = [(False, -1.0, node) for node in sorted(self.starts)], set()
        while queue:
            node = heapq.heappop(queue)[2]
            if node in done:
                continue
            done.add(node)
            here = self.steps[node]
            for link in self.expanded.get(node, ()):
                steps = here.sure_steps + 1 if link.is_sure and here.sure_steps >= 0 else -1
                chance, known = here.chance * self.model.gate(link.traits).chance, self.steps.get(link.user)
                if known is None or (steps >= 0, chance) > (known.sure_steps >= 0, known.chance):
                    self.steps[link.user] = Step(chance, link.line, node, steps)
                    if link.user in self.expanded:
                        heapq.heappush(queue, (steps < 0, -chance, link.user))

    def signs(self, node: Node, link: Link) -> tuple[Signs, Signs]:
        said = link.conditions, link.key, link.peers
        if node not in self.of_nodes:
            self.of_nodes[node] = weigh(self.clues.of_node(node), self.model.node_clues)
        if said not in self.of_links:
            self.of_links[said] = weigh(self.clues.of_link(link), self.model.link_clues)
        return self.of_nodes[node], self.of_links[said]

    def carried(self, node: Node, link: Link, source: ByTest, runs: dict[Node, ByTest]) -> ByTest:
        """How many of the tests that run the user go on to the node. docs/impact-accuracy.md has the formula."""
        gate, (of_node, of_link) = self.model.gate(link.traits), self.signs(node, link)
        root = math.exp((gate.log_odds - gate.doubt * of_link.strongest) / 2)
        first, second, twins = of_node.by_test.get, of_link.by_test.get, runs.get(link.twin or ("", ""), NOTHING)
        node_gain, link_gain, crowding = gate.node_gain, gate.link_gain, gate.crowding
        odds = {path: root * (root + node_gain * first(path, 0) + link_gain * second(path, 0)) for path in source}
        for path in twins.keys() & odds.keys() if twins else ():
            odds[path] *= (1 + 7 * twins[path]) ** self.model.twin_power
        found = {path: n * odds[path] / (odds[path] + (1 + n) ** crowding) for path, n in source.items()}
        if link.needs:
            uses, floor = runs.get(link.needs, NOTHING).get, gate.without_class
            for path, n in found.items():
                signs = gate.class_odds * (uses(path, 0) + LEAST) ** gate.class_power
                found[path] = n * (floor + (1 - floor) * signs / (signs + (1 + source[path]) ** 0.5))
        return found

    def order(self) -> list[Node]:
        """Each node after those that it depends on, as far as cycles allow."""
        done: dict[Node, None] = {}
        stack, seen = [(node, False) for node in reversed(self.expanded)], set()
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                done[node] = None
            elif node not in seen:
                seen.add(node)
                stack.append((node, True))
                others = (other for link in self.expanded[node] for other in (link.user, link.needs, link.twin))
                stack += [(other, False) for other in others if other in self.expanded and other not in seen]
        return list(done)

    def from_tests(self, node: Node, runs: dict[Node, ByTest], breadths: ByTest) -> ByTest:
        """What the links from test files add up to. A file with broad inputs counts for more in the code under test."""
        in_test, total = node[0] in self.index.tests, {}
        if in_test:
            total[node[0]] = own_runs(self.index, node)
        alike: defaultdict[tuple[object, ...], list[Link]] = defaultdict(list)  # Most are: the same call in each test.
        for link in self.expanded[node]:
            if link.user[0] in self.index.tests:
                user = link.user if link.user in self.expanded else (link.user[0], own_runs(self.index, link.user))
                alike[user, link.traits, link.key].append(link)
        for link, *others in alike.values():
            source = runs.get(link.user) or {link.user[0]: own_runs(self.index, link.user)}
            for path, n in self.carried(node, link, source, runs).items():
                total[path] = total.get(path, 0) + n * (1 + len(others)) * (1 if in_test else breadths[path])
        return total

    def runs(self) -> tuple[ByTest, ByTest]:
        """Of the change, and of its classes. Tests add up; of several ways through other code, the likeliest counts."""
        runs: dict[Node, ByTest] = {}
        order, budget, tests = self.order(), MOST_STEPS, self.index.tests
        breadths = {path: self.model.breadth(self.clues.breadth(path)) for path in tests}
        inner: dict[Node, ByTest] = {node: {} for node in order}
        direct: dict[Node, ByTest] = {}
        stale: dict[Node, dict[Link, None]] = {node: dict.fromkeys(self.expanded[node]) for node in order}
        dependants = defaultdict(list)
        for node in order:
            for link in self.expanded[node]:
                for other in filter(None, (link.user, link.needs, link.twin)):
                    dependants[other].append((node, link))
        for _ in range(ROUNDS):
            for node in order:
                links, best, before = stale.pop(node, None), inner[node], runs.get(node, NOTHING)
                if links is None:
                    continue
                for link in links:
                    if link.user[0] not in tests and (source := runs.get(link.user)):
                        budget -= len(source)
                        found = self.carried(node, link, source, runs)
                        best.update({path: n for path, n in found.items() if n > best.get(path, LEAST)})
                if node not in direct or any(link.user[0] in tests for link in links):
                    direct[node] = self.from_tests(node, runs, breadths)
                result = best | {path: n + best.get(path, 0) for path, n in direct[node].items()}
                runs[node] = (
                    {path: min(MOST_PER_HELPER, n) for path, n in result.items()} if node[0] in tests else result
                )
                if any(amount > NOTABLE * before.get(path, 0) for path, amount in runs[node].items()):
                    for other, link in dependants[node]:
                        stale.setdefault(other, {})[link] = None
            if budget < 0:
                break
        changed, owners = ([runs.get(node, NOTHING) for node in nodes] for nodes in (self.starts, self.owners))
        return greatest(changed), greatest(owners)
