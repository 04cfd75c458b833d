"""Times whole runs beside a process that only parses every file, and on ten times the code or the diff."""

import compileall
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import phasegate
from benchmarks.impact.projects import CACHE, Project, clone, commit_all, download, run

DJANGO = Project("django", "5.2.20", "django")
POWERTOOLS = Project("aws-powertools/powertools-lambda-python", "fa1c29f2d", "aws_lambda_powertools")
LINES = 100_000
PACKAGES = ("db/models", "db/backends/base", "utils", "core", "forms", "http", "urls", "apps", "dispatch", "test")
HELPER = ("aws_lambda_powertools/shared/functions.py", "    return choice if choice is not None else env\n")
HUB = ("django/db/models/query.py", "        clone = self._chain()\n        if self._defer_next_filter:\n")
IMPACT = [sys.executable, "-m", "phasegate", "impact", "--base", "HEAD", "--format", "json"]
PARSE_ONLY = "import ast, pathlib\nfor path in pathlib.Path().rglob('*.py'): ast.parse(path.read_bytes())"


class Cost(NamedTuple):
    cpu_seconds: float
    megabytes: float


def chosen_files() -> list[Path]:
    """The core of Django, and then its tests in alphabetical order until the lines are reached."""
    source = DJANGO.repo / "django"
    files = [source / "__init__.py", *sorted(source.glob("db/*.py"))]
    files += [path for package in PACKAGES for path in sorted((source / package).rglob("*.py"))]
    lines = sum(path.read_bytes().count(b"\n") for path in files)
    for path in sorted((DJANGO.repo / "tests").glob("[b-z]*/*.py")):
        if lines < LINES:
            files.append(path)
            lines += path.read_bytes().count(b"\n")
    return files


def build(copies: int) -> Path:
    """Each copy has a package name of its own, as the services of a monorepo do."""
    repo = DJANGO.home / f"times-{copies}"
    if not (repo / ".git").exists():
        for copy in range(copies):
            for path in chosen_files():
                name = re.sub(r"^django|(?<=^tests)", rf"\g<0>{copy or ''}", path.relative_to(DJANGO.repo).as_posix())
                (repo / name).parent.mkdir(parents=True, exist_ok=True)
                (repo / name).write_text(re.sub(r"\bdjango\b", f"django{copy or ''}", path.read_text()))
        commit_all(repo)
    return repo


def many_files(size: int, value: int) -> dict[str, str]:
    text = "from app.m{0} import f{0}\n\ndef f{1}(x):\n    return f{0}(x) + {2}\n"
    return {f"app/m{n}.py": text.format(n // 2, n, value) for n in range(1, size + 1)}


def many_symbols(size: int, value: int) -> dict[str, str]:
    return {"app.py": "".join(f"def f{n}(x):\n    return f{n // 2}(x) + {value}\n" for n in range(size))}


def subclasses(size: int, value: int) -> dict[str, str]:
    chain = "".join(f"class C{n + 1}(C{n}):\n    def f(self):\n        return super().f()\n" for n in range(size))
    return {"app.py": f"class C0:\n    def f(self):\n        return {value}\n{chain}"}


SHAPES = {
    "changed files": (many_files, 500),
    "changed functions in one file": (many_symbols, 500),
    "subclasses in a chain": (subclasses, 120),
}


def made_up(shape: Callable[[int, int], dict[str, str]], size: int) -> Path:
    repo = CACHE / "shapes" / f"{shape.__name__}-{size}"
    for value in () if repo.exists() else (1, 2):
        for name, text in shape(size, value).items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_text(text)
        if value == 1:
            commit_all(repo)
    return repo


def cost(command: list[str], repo: Path, cache: str, source: Path) -> Cost:
    environment = {**os.environ, "XDG_CACHE_HOME": cache, "PYTHONPATH": str(source)}
    process = subprocess.Popen(command, cwd=repo, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed in {repo}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def measure(repo: Path, change: tuple[str, str], runs: int, source: Path) -> dict[str, Cost]:
    """The medians of runs that take turns, so that a busy machine slows all alike."""
    file, lines = repo / change[0], change[1]
    original, indent = file.read_text(), lines.removesuffix(lines.lstrip())
    assert lines in original
    run("git", "status", cwd=repo)  # Or git would hash again each file that is as new as its index.
    costs: dict[str, list[Cost]] = {"parse only": [], "cold": [], "warm": []}
    try:
        for number in range(runs):
            with tempfile.TemporaryDirectory() as cache:
                for kind, command in zip(costs, ([sys.executable, "-c", PARSE_ONLY], IMPACT, IMPACT), strict=True):
                    # A new edit each time: a warm run has the rest of the repo cached, but not the change.
                    file.write_text(original.replace(lines, f"{indent}edit = {kind!r}, {number}\n{lines}", 1))
                    costs[kind].append(cost(command, repo, cache, source))
    finally:
        file.write_text(original)
    return {kind: median(found) for kind, found in costs.items()}


def report(runs: int, source: Path | None) -> None:
    source, few = (source or Path(phasegate.__file__).parents[1]).resolve(), max(1, runs // 4)
    download(DJANGO)
    clone(POWERTOOLS)
    compileall.compile_dir(source, quiet=1)  # As `pip install` does.
    print("| Repository | Lines | Run | CPU seconds | Against parse only | Peak MB |\n" + "| --- " * 6 + "|")
    for name, repo, change, times in (
        ("Powertools", POWERTOOLS.repo, HELPER, runs),
        ("Django", build(1), HUB, runs),
        ("Django, ten times", build(10), HUB, few),
    ):
        lines = sum(path.read_bytes().count(b"\n") for path in repo.rglob("*.py"))
        costs = measure(repo, change, times, source)
        for kind, (seconds, megabytes) in costs.items():
            ratio = seconds / costs["parse only"].cpu_seconds
            print(f"| {name} | {lines:,} | {kind} | {seconds:.2f} | {ratio:.2f} | {megabytes:.0f} |", flush=True)
    print("\n| Made-up change, cold | CPU seconds | Peak MB |\n| --- | --- | --- |")
    for name, (shape, small) in SHAPES.items():
        for size in (small, 10 * small):
            repo = made_up(shape, size)
            seconds, megabytes = median([cost([*IMPACT, "--no-cache"], repo, "", source) for _ in range(few)])
            print(f"| {size:,} {name} | {seconds:.2f} | {megabytes:.0f} |", flush=True)
