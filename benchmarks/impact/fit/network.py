"""The arithmetic of `verify/reach.py` and `verify/model.py` over a whole project at once, so that it has gradients."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, softplus

from benchmarks.impact.fit.examples import Edges, Example
from phasegate.impact.verify.clues import BREADTH, LINK_CLUES, NODE_CLUES
from phasegate.impact.verify.model import LEAST
from phasegate.impact.verify.reach import MOST_PER_HELPER
from phasegate.impact.verify.signals import SIGNALS

UNITS = 16
STIFFNESS = (0.1, 0.5, 0.3, 0.3, 1, 0.5, 0.5, 0.3)  # How hard each field of a trait is drawn back.
SETTLING_ROUNDS, LEARNING_ROUNDS = 10, 12

# Where the fit starts, and what it is drawn back to: the row of every link, and the log-odds of some traits.
EVERY_LINK = (0.5, -1.5, 0, 0, 0.5, 1.5, -0.35, -4)
PRIORS = {"call": 1.5, "base": 2, "qualifier": -1.5, "value": -2, "import": -2, "type": -5, "keyed": -2}
PRIORS |= {"value in a test": 3, "import in a test": 1, "common name": -2, "computed": -3, "prefixed": -5}
PRIORS |= {"member": -6, "special": -2, "constructor": -2, "hook": -1, "quoted": -1, "syntax": 1.5, "wired": 2}
PRIORS |= {"nested": 1.5, "nested in a test": 2, "member of a test": 2, "wrapper": 1, "if": -0.7}
PRIORS |= {"else": -0.5, "except": -1.5, "raise": -1, "inline": -0.5, "unset": -0.3, "dispatch": -0.3, "guess": -0.5}
PRIORS |= {f"special: {family}": 2 for family in ("call", "creation", "iteration", "context", "descriptor read")}


class Network(nn.Module):
    def __init__(self, traits: list[str]) -> None:
        super().__init__()
        self.names = ["", *traits]
        self.priors = torch.zeros(len(self.names), len(EVERY_LINK))
        self.priors[:, 0] = torch.tensor([float(PRIORS.get(name, 0)) for name in self.names])
        self.priors[0] = torch.tensor(EVERY_LINK)
        self.traits = nn.Parameter(torch.zeros_like(self.priors))
        self.node_clues = nn.Parameter(torch.full((len(NODE_CLUES),), -3.5))
        self.link_clues = nn.Parameter(torch.full((len(LINK_CLUES),), -2.0))
        self.twin_power = nn.Parameter(torch.tensor(0.4))
        self.breadth = nn.Parameter(torch.zeros(len(BREADTH)))
        self.hidden, self.outputs = nn.Linear(len(SIGNALS), 1 + UNITS), nn.Parameter(torch.randn(UNITS) * 0.02)
        with torch.no_grad():
            self.hidden.weight[0] = 2 * torch.eye(len(SIGNALS))[0]
        self.counts: dict[str, Tensor] = {}

    def gates(self, example: Example) -> Tensor:
        if example.name not in self.counts:
            rows = [[float(("", *traits).count(name)) for name in self.names] for traits in example.trait_sets]
            self.counts[example.name] = torch.tensor(rows)
        return self.counts[example.name] @ (self.priors + self.traits)

    def log_runs(self, example: Example) -> Tensor:
        """By node and test file. The last row stands for no node."""
        gates, files = self.gates(example), len(example.breadth)
        of_nodes = example.node_clues**2 @ self.node_clues.exp()
        of_links = example.link_clues**2 @ self.link_clues.exp()
        strongest = torch.log1p(5 * of_links.amax(1))

        def carrier(edges: Edges, columns: Tensor) -> Any:
            gate = gates[edges.traits][:, :, None].unbind(1)
            odds, crowding, node_gain, link_gain, doubt, used, power, floor = gate
            node, clues, user = edges.node[:, None], edges.clues[:, None], edges.user[:, None] * files + columns
            root = ((odds - doubt * strongest[clues]) / 2).exp()
            signs = node_gain.exp() * of_nodes[node, columns] + link_gain.exp() * of_links[clues, columns]
            base, crowding = torch.log(root * (root + signs)), crowding.sigmoid()
            twins, needy = (edges.twin >= 0).nonzero()[:, 0], (edges.needs >= 0).nonzero()[:, 0]
            twin = (edges.twin[:, None] * files + columns)[twins]
            needs = (edges.needs[:, None] * files + columns)[needy]
            used, power, floor = used[needy], power[needy].exp(), floor[needy].sigmoid()

            def carried(runs: Tensor) -> Tensor:
                source = runs.take(user)
                crowd, from_twin = softplus(source), self.twin_power * softplus(runs.take(twin) + math.log(7))
                found = source + logsigmoid((base - crowding * crowd).index_add(0, twins, from_twin))
                share = torch.sigmoid(used + power * runs.take(needs) - crowd[needy] / 2)
                return found.index_add(0, needy, torch.log(floor + (1 - floor) * share))

            return carried

        every, direct = torch.arange(files)[None], example.direct
        inner, shared = carrier(example.inner, every), carrier(example.shared, every)
        from_tests, slots = carrier(direct, direct.file[:, None]), direct.node * files + direct.file
        own = torch.cat([example.own_runs, torch.zeros(1, files)]) + LEAST
        in_test = torch.cat([example.in_test, torch.tensor([False])])[:, None]
        worth = torch.where(in_test, 1.0, (example.breadth @ self.breadth).exp())
        ceiling = torch.where(in_test, MOST_PER_HELPER, math.inf).log()
        rows = example.inner.node[:, None].expand(-1, files)

        def step(runs: Tensor) -> Tensor:
            best = torch.full(own.shape, -30.0).scatter_reduce(0, rows, inner(runs), "amax")
            total = torch.zeros(own.numel()).index_add(0, slots, from_tests(runs)[:, 0].exp()).view(own.shape)
            total = total.index_add(0, example.shared.node, shared(runs).exp())
            return torch.minimum(torch.log(best.exp() + total * worth + own), ceiling)

        runs = own.log()
        with torch.no_grad():
            for _ in range(SETTLING_ROUNDS):
                runs = step(runs)
        for _ in range(LEARNING_ROUNDS):
            runs = step(runs)
        return runs

    def forward(self, example: Example) -> Tensor:
        """The log-odds that each test file runs each case."""
        runs = self.log_runs(example)
        own = runs[example.changed]
        behind = ((own - own.amax(1, keepdim=True)) / 3).clamp(min=-3)
        estimates = torch.stack([own / 3, softplus(own) / 2, runs[example.owners] / 6, behind], 2)
        units = self.hidden(torch.cat([estimates, example.signals], 2))
        return units[..., 0] + units[..., 1:].tanh() @ self.outputs - 30 * ~example.loaded

    def penalty(self) -> Tensor:
        links = (self.traits[1:] ** 2).sum(0) @ torch.tensor(STIFFNESS) + (self.breadth**2).sum()
        return 2 * links + (self.hidden.weight**2).sum() + (self.outputs**2).sum()

    def weights(self) -> dict[str, Any]:
        def listed(values: Tensor) -> Any:
            return (values.detach().double().round(decimals=4) + 0.0).tolist()

        def named(names: tuple[str, ...] | list[str], values: Tensor) -> dict[str, Any]:
            return dict(zip(names, listed(values), strict=True))

        return {
            "traits": named(self.names, self.priors + self.traits),
            "node clues": named(NODE_CLUES, self.node_clues.exp()),
            "link clues": named(LINK_CLUES, self.link_clues.exp()),
            "twin power": listed(self.twin_power),
            "breadth": named(BREADTH, self.breadth),
            "signals": named(SIGNALS, self.hidden.weight.T),
            "biases": listed(self.hidden.bias),
            "outputs": listed(self.outputs),
        }
