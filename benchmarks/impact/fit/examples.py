"""Turns a project into arrays: all its links and clues, as the analysis itself finds them, and the truth."""

from dataclasses import dataclass

import torch
from torch import Tensor

from benchmarks.impact.projects import Project
from benchmarks.impact.truth import cases
from phasegate.impact.change.changeset import read_change
from phasegate.impact.graph.index import Node
from phasegate.impact.languages.facts import parent
from phasegate.impact.request import Request
from phasegate.impact.verify.clues import LINK_CLUES, NODE_CLUES, ByTest, Clues
from phasegate.impact.verify.links import Link, Links
from phasegate.impact.verify.loading import loaders
from phasegate.impact.verify.reach import is_end, own_runs
from phasegate.impact.verify.signals import signals
from phasegate.impact.workspace import Workspace


@dataclass
class Edges:
    """A row for each link. Nodes, files and sets of traits or clues are numbers; -1 is none."""

    node: Tensor
    user: Tensor
    needs: Tensor
    twin: Tensor
    file: Tensor
    traits: Tensor
    clues: Tensor


@dataclass
class Example:
    name: str
    trait_sets: list[tuple[str, ...]]
    inner: Edges  # From the code under test; each carries every test file.
    shared: Edges  # From a helper in a test file that other files use.
    direct: Edges  # From the rest of a test file; each carries only that file.
    node_clues: Tensor  # Node, file, clue.
    link_clues: Tensor
    own_runs: Tensor  # Node, file.
    in_test: Tensor
    breadth: Tensor
    changed: Tensor  # The node of each case.
    owners: Tensor
    signals: Tensor  # Case, file, signal.
    loaded: Tensor  # Case, file.
    truth: Tensor


def closure(links: Links, starts: list[Node]) -> tuple[dict[Node, int], list[tuple[Node, Link]]]:
    nodes, found, queue = {}, [], list(starts)
    while queue:
        if (node := queue.pop()) not in nodes:
            nodes[node] = len(nodes)
            for link in () if is_end(links.index, node) else links.of(node):
                found.append((node, link))
                queue += filter(None, (link.user, link.needs, link.twin))
    return nodes, found


def used_across_files(found: list[tuple[Node, Link]]) -> set[Node]:
    shared = {node for node, link in found if link.user[0] != node[0]}
    while more := {node for node, link in found if link.user in shared} - shared:
        shared |= more
    return shared


def example(project: Project) -> Example:
    space = Workspace(read_change(Request(project.repo, diff="")), use_cache=False)
    links = Links(space.graph("python"), space.routes("python"))
    index, clues = links.index, Clues(links)
    chosen = [case for case in cases(project) if case.path not in index.skipped]
    tests = sorted(index.tests)
    columns = {path: number for number, path in enumerate(tests)}
    changed = [(case.path, case.symbol) for case in chosen]
    owners = [(path, parent(name)) for path, name in changed]
    nodes, found = closure(links, changed + [owner for owner in owners if owner[1]])
    shared = used_across_files(found)
    trait_sets = {traits: n for n, traits in enumerate(dict.fromkeys(link.traits for _, link in found))}
    speakers = {(link.conditions, link.key, link.peers): link for _, link in found}
    sayings = {said: number for number, said in enumerate(speakers)}

    def edges(kind: str) -> Edges:
        rows = [
            (
                *(nodes.get(other, -1) for other in (node, link.user, link.needs, link.twin)),
                columns.get(link.user[0], -1),
                trait_sets[link.traits],
                sayings[link.conditions, link.key, link.peers],
            )
            for node, link in found
            if kind == ("inner" if link.user[0] not in columns else "shared" if link.user in shared else "direct")
        ]
        return Edges(*torch.tensor(rows, dtype=torch.long).view(-1, 7).T.contiguous())

    def table(rows: list[dict[str, ByTest]], names: tuple[str, ...]) -> Tensor:
        return torch.tensor([[[row.get(name, {}).get(path, 0.0) for name in names] for path in tests] for row in rows])

    loading = {path: loaders(links.graph, [path]) for path in {case.path for case in chosen}}
    return Example(
        project.name,
        list(trait_sets),
        *map(edges, ("inner", "shared", "direct")),
        node_clues=table([clues.of_node(node) for node in nodes], NODE_CLUES),
        link_clues=table([clues.of_link(link) for link in speakers.values()], LINK_CLUES),
        own_runs=torch.tensor([[own_runs(index, n) if n[0] == path else 0.0 for path in tests] for n in nodes]),
        in_test=torch.tensor([node[0] in columns for node in nodes]),
        breadth=torch.tensor([clues.breadth(path) for path in tests]),
        changed=torch.tensor([nodes[node] for node in changed]),
        owners=torch.tensor([nodes[owner] if owner[1] else -1 for owner in owners]),
        signals=torch.tensor([list(signals(clues, [node], tests).values()) for node in changed]),
        loaded=torch.tensor([[path in loading[case.path] for path in tests] for case in chosen]),
        truth=torch.tensor([[float(path in case.tests) for path in tests] for case in chosen]),
    )
