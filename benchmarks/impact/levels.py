"""Compares the risk level of real commits with the levels that commits.yaml accepts for them."""

from collections import Counter
from pathlib import Path

import yaml

from benchmarks.impact.projects import Project, clone, run
from phasegate.impact.api import Request, analyze
from phasegate.impact.findings import LEVELS


def level_of(project: Project, commit: str) -> str:
    base, head = f"{commit}^", commit
    if commit.startswith("-"):
        base = commit[1:]
        identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com")
        revert = ("commit-tree", "-m", "revert", "-p", base, f"{base}^^{{tree}}")
        head = run("git", *identity, *revert, cwd=project.repo).strip()
    report = analyze(Request(project.repo, base=base, head=head)).report
    return report["impact_analysis"]["risk_assessment"]["overall"]["level"]


def report() -> None:
    print("| Set | Commits | Acceptable | Too high | Too low | Missed |\n| --- | --- | --- | --- | --- | --- |")
    for name, services in yaml.safe_load(Path(__file__).with_name("commits.yaml").read_text()).items():
        verdicts, missed = Counter(), []
        for service, labels in services.items():
            clone(project := Project(service, "HEAD", "."))
            for accepted, commits in labels.items():
                for commit in commits.split():
                    level, levels = level_of(project, commit), accepted.split()
                    is_low = LEVELS.index(level) < LEVELS.index(levels[0])
                    verdicts["right" if level in levels else "low" if is_low else "high"] += 1
                    missed += [] if level in levels else [f"{commit} ({level})"]
        counts = (verdicts.total(), verdicts["right"], verdicts["high"], verdicts["low"])
        print(f"| {name} | {' | '.join(map(str, counts))} | {', '.join(missed)} |", flush=True)
