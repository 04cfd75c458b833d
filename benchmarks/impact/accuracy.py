"""Changes one function at a time, and compares the tests that each method picks with those that execute it."""

import difflib
import re
import subprocess
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import mean

from benchmarks.impact import javascript
from benchmarks.impact.projects import HEADLINE, HELD_OUT, Project, record_coverage
from benchmarks.impact.truth import Case, cases
from phasegate.impact.api import Analysis, Request, analyze

COVERAGE_EVERY = 4


def request_for(project: Project, case: Case) -> Request:
    old = (project.repo / case.path).read_text().splitlines(keepends=True)
    following = old[case.line - 1]
    indent = following.removesuffix(following.lstrip(" \t"))
    new = [*old[: case.line - 1], f"{indent}edit = 1\n", *old[case.line - 1 :]]
    diff = "".join(difflib.unified_diff(old, new, f"a/{case.path}", f"b/{case.path}"))
    return Request(project.repo, diff=diff, max_items=1000)


def first_priority(analysis: Analysis) -> list[str]:
    listed = analysis.report["impact_analysis"]["recommended_verification"]["tests_to_run"]
    return [test["ref"] for test in listed if test["priority"] == "p0"]


def by_coverage(project: Project, case: Case) -> list[str]:
    return first_priority(analyze(request_for(project, case)._replace(coverage=str(project.coverage))))


def by_name_count(texts: dict[str, str], case: Case) -> list[str]:
    """Every test file, by how often it names the function; then its class or outer function; then by size."""
    patterns = [re.compile(rf"\b{name}\b") for name in reversed(case.symbol.split("."))]
    return sorted(texts, key=lambda path: [*(-len(name.findall(texts[path])) for name in patterns), -len(texts[path])])


def by_pytest_impacted(project: Project, path: str) -> list[str]:
    """It looks only at which files change, and takes seconds, so its answer for each file is kept."""
    answer = project.home / "pytest-impacted" / path.replace("/", "-")
    if not answer.exists():
        file, program = project.repo / path, project.python.with_name("impacted-tests")
        original = file.read_text()
        file.write_text(original + "edit = 1\n")
        try:
            options = ("--git-mode=unstaged", "--tests-dir=tests", f"--module={project.package}")
            done = subprocess.run([program, *options], cwd=project.repo, capture_output=True, text=True, check=True)
        finally:
            file.write_text(original)
        answer.parent.mkdir(exist_ok=True)
        answer.write_text(done.stdout.replace(f"{project.repo}/", ""))
    return sorted(line for line in answer.read_text().split() if line.endswith(".py"))


def scores(picked: list[str], truth: frozenset[str]) -> tuple[float, float, float]:
    """Recall, precision and R-precision."""
    found = len(truth.intersection(picked))
    return found / len(truth), found / max(1, len(picked)), len(truth.intersection(picked[: len(truth)])) / len(truth)


def measure(project: Project, every: int) -> list[str]:
    is_python = project not in javascript.PACKAGES
    if is_python:
        record_coverage(project)
    chosen = (cases if is_python else javascript.cases)(project)[::every]
    tests = project.repo.glob(f"{project.tests}/**/{'test_*.py' if is_python else '*.test.js'}")
    texts = {path.relative_to(project.repo).as_posix(): path.read_text() for path in sorted(tests)}
    rows = defaultdict(list)
    for number, case in enumerate(chosen):
        analysis = analyze(request_for(project, case))
        picks = {
            "`--tests`": analysis.tests,
            "`p0`": first_priority(analysis),
            "name count": by_name_count(texts, case),
        }
        if project in HEADLINE:
            picks["pytest-impacted"] = by_pytest_impacted(project, case.path)
        if is_python and number % COVERAGE_EVERY == 0:
            picks["`p0` with `--coverage`"] = by_coverage(project, case)
        for method, picked in picks.items():
            rows[method].append(scores(picked, case.tests))
    return [
        f"| {project.name} {project.version} | {len(found)} | {method} | "
        + "".join(f"{mean(column):.3f} | " for column in zip(*found, strict=True)).rstrip()
        for method, found in rows.items()
    ]


def report(every: int) -> None:
    print("| Project | Functions | Method | Recall | Precision | R-precision |\n| --- | --- | --- | --- | --- | --- |")
    with ProcessPoolExecutor(2) as pool:
        for rows in pool.map(partial(measure, every=every), (*HEADLINE, *HELD_OUT, *javascript.PACKAGES)):
            print(*rows, sep="\n", flush=True)
