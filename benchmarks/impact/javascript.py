"""npm packages that ship their tests, and which test files execute each function, by V8's own coverage."""

import json
import os
import subprocess
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.impact.projects import Project, commit_all, run
from benchmarks.impact.truth import Case

PACKAGES = (
    Project("find-my-way", "9.10.2", ".", "rfdc@1.4.1 proxyquire@2.1.3", tests="test"),
    Project("fast-json-stringify", "8.0.0", ".", tests="test"),
    Project("avvio", "10.0.0", ".", tests="test"),
)


def download(project: Project) -> None:
    if project.repo.exists():
        return
    project.home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.home) as scratch:
        run("npm", "pack", "--silent", f"{project.name}@{project.version}", cwd=Path(scratch))
        with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
            archive.extractall(scratch, filter="data")
        unpacked = Path(scratch, "package")
        commit_all(unpacked)
        needs = json.loads((unpacked / "package.json").read_text())["dependencies"]
        (project.home / "package.json").write_text(json.dumps({"dependencies": needs}))
        run("npm", "install", "--silent", "--ignore-scripts", *project.test_needs.split(), cwd=project.home)
        unpacked.rename(project.repo)


def executed(project: Project, test: Path) -> list[tuple[str, str, int]]:
    """The path, name and offset of each named function that a test file runs."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "NODE_V8_COVERAGE": scratch}
        subprocess.run(["node", test], cwd=project.repo, env=environment, capture_output=True, timeout=300)
        scripts = [script for file in Path(scratch).iterdir() for script in json.loads(file.read_text())["result"]]
    root = f"{project.repo.as_uri()}/"
    return [
        (script["url"].removeprefix(root), function["functionName"], function["ranges"][0]["startOffset"])
        for script in scripts
        if script["url"].startswith(root) and not script["url"].startswith(f"{root}{project.tests}/")
        for function in script["functions"]
        if function["functionName"] and function["ranges"][0]["count"]
    ]


def cases(project: Project) -> list[Case]:
    """Every named function that a test executes, and whose body starts on the line after its name."""
    download(project)
    if not project.coverage.exists():
        tests = sorted(project.repo.glob(f"{project.tests}/**/*.test.js"))
        recorded = {test.relative_to(project.repo).as_posix(): executed(project, test) for test in tests}
        project.coverage.write_text(json.dumps(recorded))
    runners = defaultdict(set)
    for test, functions in json.loads(project.coverage.read_text()).items():
        for function in functions:
            runners[tuple(function)].add(test)
    found = []
    for (path, name, offset), tests in sorted(runners.items()):
        text = (project.repo / path).read_text()
        line = text.encode("utf-16-le")[: 2 * offset].decode("utf-16-le").count("\n")  # V8 counts UTF-16 units.
        if text.split("\n")[line].endswith(") {") and name.replace(".", "").isidentifier():
            found.append(Case(path, name, line + 2, frozenset(tests)))
    return found
