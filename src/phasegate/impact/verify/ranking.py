"""Picks every test file that can load the changed code, and puts first those likeliest to run it."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from phasegate.impact.findings import cite
from phasegate.impact.graph.index import Node
from phasegate.impact.verify.clues import Clues
from phasegate.impact.verify.links import Links
from phasegate.impact.verify.loading import by_imports, loaders
from phasegate.impact.verify.model import LEAST, model
from phasegate.impact.verify.reach import Reach
from phasegate.impact.verify.signals import signals

LIKELY = 0.5
FAINT = 0.02  # A way of guesses with less of a chance is evidence only for a file that is likely on other grounds.


class Pick(NamedTuple):
    path: str
    likelihood: float
    basis: str  # changed, coverage, calls, may call or imports.
    evidence: str
    subject: str  # What it is likely to run.


def by_calls(reach: Reach, node: Node) -> tuple[str, str]:
    """The evidence, and the changed symbol that a test reaches."""
    way = [node]
    while (onward := reach.steps[way[-1]].towards) and onward not in way:
        way.append(onward)
    names = [name or path for path, name in way]
    shown = names[1:] if len(names) < 6 else [*names[1:3], "...", *names[-2:]]
    reason = f"{node[1] or 'the file'} reaches {' > '.join(shown or names)}"
    return cite(node[0], reach.steps[node].line, reason), names[-1]


def rank(links: Links, nodes: list[Node], files: Iterable[str]) -> list[Pick]:
    """`files` are loaded with the change, although none of their symbols is known to change."""
    index, clues, starts = links.index, Clues(links), list(dict.fromkeys(nodes))
    reach = Reach(links, clues, starts)
    loaded = loaders(links.graph, sorted({*files, *(path for path, _ in nodes)}))
    entries: dict[str, Node] = {}
    for node, step in sorted(reach.steps.items(), key=lambda item: (item[1].sure_steps >= 0, item[1].chance)):
        # Python and JavaScript run only what was loaded, unless the test calls a URL; a container may inject anything.
        is_request = step.towards in links.routes.by_handler
        if node[0] in index.tests and (
            node[0] in loaded or (step.sure_steps >= 0 and (index.has_packages or is_request))
        ):
            entries[node[0]] = node
    tests = sorted(entries.keys() | (index.tests & loaded.keys()))
    runs, owner_runs = reach.runs()
    most = max(runs.values(), default=0) + LEAST
    picks = []
    for path, found in signals(clues, starts, tests).items():
        own, of_class = runs.get(path, 0) + LEAST, owner_runs.get(path, 0) + LEAST
        estimates = math.log(own) / 3, math.log1p(own) / 2, math.log(of_class) / 6, max(-3, math.log(own / most) / 3)
        likelihood = model().likelihood([*estimates, *found])
        way = reach.steps[entries[path]] if path in entries else None
        if way and (way.sure_steps >= 0 or way.chance > FAINT or likelihood >= LIKELY):
            basis = "calls" if way.sure_steps >= 0 else "may call"
            picks.append(Pick(path, likelihood, basis, *by_calls(reach, entries[path])))
        else:
            picks.append(Pick(path, likelihood, "imports", *by_imports(index, path, loaded)))
    return picks
