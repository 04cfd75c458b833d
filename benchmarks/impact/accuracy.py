"""Changes one function at a time, and compares the tests that each method picks with those that execute it."""

import difflib
import re
import subprocess
from collections import defaultdict
from statistics import mean

from benchmarks.impact import go, javascript
from benchmarks.impact.projects import DESIGN, HEADLINE, HELD_OUT, Project, record_coverage
from benchmarks.impact.truth import Case, cases
from phasegate.impact.api import Request, analyze

COVERAGE_EVERY = 4


def request_for(project: Project, case: Case) -> Request:
    old = (project.repo / case.path).read_text().splitlines(keepends=True)
    following = old[case.line - 1]
    indent = following.removesuffix(following.lstrip(" \t"))
    new = [*old[: case.line - 1], f"{indent}edit = 1\n", *old[case.line - 1 :]]
    diff = "".join(difflib.unified_diff(old, new, f"a/{case.path}", f"b/{case.path}"))
    return Request(project.repo, diff=diff)


def by_coverage(project: Project, case: Case) -> list[str]:
    return analyze(request_for(project, case)._replace(coverage=str(project.coverage))).likely_tests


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


def scores(picked: list[str], truth: frozenset[str], suite: int) -> tuple[float, float, float]:
    """Recall, share of the suite and R-precision."""
    found = len(truth.intersection(picked))
    return found / len(truth), len(picked) / suite, len(truth.intersection(picked[: len(truth)])) / len(truth)


def cases_and_tests(project: Project) -> tuple[list[Case], str]:
    if project in javascript.PACKAGES:
        return javascript.cases(project), "test/**/*.test.js"
    if project in (*go.DESIGN, *go.HELD_OUT):
        return go.cases(project), "[!_]*_test.go [!_]*/**/*_test.go"
    record_coverage(project)
    return cases(project), f"{project.tests}/**/test_*.py"


def measure(project: Project, every: int) -> list[str]:
    found, globs = cases_and_tests(project)
    chosen, tests = found[::every], [path for glob in globs.split() for path in project.repo.glob(glob)]
    texts = {path.relative_to(project.repo).as_posix(): path.read_text() for path in sorted(tests)}
    rows = defaultdict(list)
    for number, case in enumerate(chosen):
        analysis = analyze(request_for(project, case))
        picks = {
            "`--tests`": analysis.tests,
            "`--likely`": analysis.likely_tests,
            "name count": by_name_count(texts, case),
        }
        if project in HEADLINE:
            picks["pytest-impacted"] = by_pytest_impacted(project, case.path)
        if globs.endswith(".py") and number % COVERAGE_EVERY == 0:
            picks["`--likely` with `--coverage`"] = by_coverage(project, case)
        for method, picked in picks.items():
            rows[method].append(scores(picked, case.tests, len({*texts, *picked})))
    return [
        f"| {project.name} {project.version} | {len(found)} | {method} | "
        + "".join(f"{mean(column):.3f} | " for column in zip(*found, strict=True)).rstrip()
        for method, found in rows.items()
    ]


def report(every: int, design: bool) -> None:
    print("| Project | Functions | Method | Recall | Share of suite | R-precision |\n" + "| --- " * 6 + "|")
    for project in (*DESIGN, *javascript.PACKAGES, *go.DESIGN) if design else (*HELD_OUT, *go.HELD_OUT):
        print(*measure(project, every), sep="\n", flush=True)
