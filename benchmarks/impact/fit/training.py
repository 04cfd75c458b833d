"""Fits the network to the truth of some projects, and judges it on others."""

import json
import random
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from benchmarks.impact.fit.examples import Example, example
from benchmarks.impact.fit.network import Network
from benchmarks.impact.projects import FITTED, HEADLINE, Project, record_coverage
from phasegate.impact.verify.model import WEIGHTS

EPOCHS, RATE, PENALTY, FOLDS = 60, 0.04, 5e-4, 4
HEADLINE_WEIGHT = 4  # The goal is stated for these projects, and two of them are among the hardest.
CALIBRATION = 0.1  # The share of the loss that makes the outputs probabilities, and not only an order.


def r_precision(log_odds: Tensor, truth: Tensor) -> float:
    right = truth.sum(1, keepdim=True)
    found = truth.gather(1, log_odds.argsort(dim=1, descending=True, stable=True)).cumsum(1)
    return (found.gather(1, right.long() - 1) / right).mean().item()


def loss(log_odds: Tensor, truth: Tensor) -> Tensor:
    """A smooth count of the files on the wrong side of place k, where k files are right."""
    right, ordered = truth.sum(1, keepdim=True), log_odds.sort(1, descending=True).values
    inside, outside = ordered.gather(1, right.long() - 1), ordered.gather(1, right.long().clamp(max=truth.shape[1] - 1))
    border = (inside + torch.maximum(outside, inside - 6)) / 2
    misplaced = 2 * torch.log1p(softplus((border - log_odds) * (2 * truth - 1)) / 2)
    surprise = binary_cross_entropy_with_logits(log_odds, truth, reduction="none").clamp(max=8)
    return (misplaced / right + CALIBRATION * surprise / right.sqrt()).sum(1).mean()


def train(examples: list[Example]) -> Network:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    shuffler, headline = random.Random(0), {project.name for project in HEADLINE}
    seen = Counter(trait for one in examples for trait in {trait for traits in one.trait_sets for trait in traits})
    network = Network(sorted(trait for trait, projects in seen.items() if projects > 1))
    head = [*network.hidden.parameters(), network.outputs]
    links = [parameter for parameter in network.parameters() if all(parameter is not other for other in head)]
    optimizer = torch.optim.Adam([{"params": links}, {"params": head, "lr": RATE / 3}], RATE, betas=(0.9, 0.99))
    steps = EPOCHS * len(examples)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min(1, (n + 1) / 10, 2 * (1 - n / steps) + 0.01))
    for _ in range(EPOCHS):
        for one in shuffler.sample(examples, len(examples)):
            weight = min(1, (len(one.truth) / 200) ** 0.5) * (HEADLINE_WEIGHT if one.name in headline else 1)
            optimizer.zero_grad()
            (weight * loss(network(one), one.truth) + PENALTY * network.penalty()).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
            optimizer.step()
            schedule.step()
    return network


def judge(unseen: tuple[Project, ...]) -> dict[str, float]:
    network = train([example(project) for project in FITTED if project not in unseen])
    with torch.no_grad():
        return {one.name: r_precision(network(one), one.truth) for one in map(example, unseen)}


def cross_validate() -> None:
    """Judges each project with weights that were fitted without it."""
    for project in FITTED:
        record_coverage(project)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        folds = list(pool.map(judge, [FITTED[fold::FOLDS] for fold in range(FOLDS)]))
    figures = {name: figure for fold in folds for name, figure in fold.items()}
    print("| Project | R-precision, fitted without it |\n| --- | --- |")
    for project in FITTED:
        print(f"| {project.name} {project.version} | {figures[project.name]:.3f} |")
    print(f"| mean | {sum(figures.values()) / len(figures):.3f} |")


def fit() -> None:
    for project in FITTED:
        record_coverage(project)
    examples = [example(project) for project in FITTED]
    network = train(examples)
    text = json.dumps(network.weights(), indent=1)
    WEIGHTS.write_text(re.sub(r"\[[^]]*\]", lambda row: json.dumps(json.loads(row[0])), text) + "\n")
    with torch.no_grad():
        for one in examples:
            print(f"{one.name}: R-precision {r_precision(network(one), one.truth):.3f}")
