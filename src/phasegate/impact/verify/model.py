"""The fitted numbers of the ranking, read from weights.json. `python -m benchmarks.impact fit` writes that file."""

import json
import math
from collections.abc import Sequence
from functools import cache
from operator import mul
from pathlib import Path
from typing import Any, NamedTuple

WEIGHTS = Path(__file__).with_name("weights.json")
LEAST = 1e-6  # Fewer runs than this are none.


class Gate(NamedTuple):
    """How a link lets tests through. Each trait adds to each field, before the fields are put in their ranges."""

    log_odds: float  # For a single test, with nothing that speaks for it.
    crowding: float  # From 0 to 1. The tests of a file are alike, so many of them are worth less than their number.
    node_gain: float  # What the clues of the symbol add to the odds.
    link_gain: float  # And those of the link.
    doubt: float  # What is taken from the log-odds of every file, once some file has the clues of the link.
    class_odds: float  # That the needed class is the one at hand, for a file that uses it once.
    class_power: float
    without_class: float  # The share that passes although the file does not seem to use that class.
    chance: float  # The odds as a probability.


def logistic(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def dot(first: Sequence[float], second: Sequence[float]) -> float:
    return float(sum(map(mul, first, second)))


class Model:
    def __init__(self, weights: dict[str, Any]) -> None:
        self.traits: dict[str, list[float]] = weights["traits"]  # "" holds for every link.
        self.node_clues: dict[str, float] = weights["node clues"]
        self.link_clues: dict[str, float] = weights["link clues"]
        self.twin_power: float = weights["twin power"]
        self.breadths: list[float] = list(weights["breadth"].values())
        self.units: list[tuple[float, ...]] = list(zip(*weights["signals"].values(), strict=True))
        self.biases: list[float] = weights["biases"]
        self.outputs: list[float] = weights["outputs"]
        self.gates: dict[tuple[str, ...], Gate] = {}

    def gate(self, traits: tuple[str, ...]) -> Gate:
        found = self.gates.get(traits)
        if found is None:
            rows = (self.traits[trait] for trait in ("", *traits) if trait in self.traits)
            odds, crowding, node, link, doubt, used, power, floor = map(sum, zip(*rows, strict=True))
            gains, needs = (math.exp(node), math.exp(link)), (math.exp(used), math.exp(power), logistic(floor))
            found = Gate(odds, logistic(crowding), *gains, doubt, *needs, logistic(odds))
            self.gates[traits] = found
        return found

    def breadth(self, signals: Sequence[float]) -> float:
        """How many plain tests one test of a file is worth."""
        return math.exp(dot(self.breadths, signals))

    def likelihood(self, signals: Sequence[float]) -> float:
        """That a test file runs the change. The first unit is a plain weighted sum; the others bend it."""
        plain, *others = (bias + dot(unit, signals) for unit, bias in zip(self.units, self.biases, strict=True))
        return 1 / (1 + math.exp(-max(-50, plain + dot(self.outputs, [math.tanh(other) for other in others]))))


@cache
def model() -> Model:
    return Model(json.loads(WEIGHTS.read_bytes()))
