"""Go modules as Debian ships them, and which test files execute each function, by `go test -coverprofile`."""

import json
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.impact.projects import Project, commit_all, run
from benchmarks.impact.truth import Case

DESIGN = (Project("go-chi/chi", "5.0.7-1", "."),)
HELD_OUT = (
    Project("spf13/pflag", "1.0.6~git20210604-d5e0c0615ace-1", "."),
    Project("yuin/goldmark", "1.5.4-1", "."),
    Project("gorilla/mux", "1.8.0-1", "."),
)
FUNCTION = re.compile(r"func (?:\(\w* ?\*?(\w+)[^)]*\) )?(\w+).*\{$")


def download(project: Project) -> None:
    if project.repo.exists():
        return
    project.home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.home) as scratch:
        package = f"golang-github-{project.name.replace('/', '-')}-dev={project.version}"
        run("apt-get", "download", "-qq", package, cwd=Path(scratch))
        run("dpkg-deb", "--extract", next(Path(scratch).glob("*.deb")), scratch)
        unpacked = Path(scratch, "usr/share/gocode/src/github.com", project.name)
        commit_all(unpacked)
        unpacked.rename(project.repo)


def executed(project: Project, program: Path, folder: Path, source: str) -> set[str]:
    """The `path:line` at which each block starts that the tests in this source run."""
    names = re.findall(r"^func ((?:Test|Example)\w*)\(", source, re.M)
    profile = project.home / "profile"
    profile.unlink(missing_ok=True)
    command = [program, f"-test.run=^({'|'.join(names)})$", f"-test.coverprofile={profile}"]
    subprocess.run(command, cwd=folder, capture_output=True, timeout=600)
    module = re.search(r"module (\S+)", (project.repo / "go.mod").read_text())[1]
    return set(re.findall(rf"^{re.escape(module)}/(\S+:\d+)\.\S+ \d+ [1-9]", profile.read_text(), re.M))


def record(project: Project) -> dict[str, list[str]]:
    found, program = {}, project.home / "tests"
    for folder in map(Path, run("go", "list", "-f", "{{.Dir}}", "./...", cwd=project.repo).splitlines()):
        if tests := sorted(folder.glob("*_test.go")):
            run("go", "test", "-c", "-vet=off", "-coverpkg=./...", "-o", program, folder, cwd=project.repo)
            at_start = executed(project, program, folder, "")
            for test in tests:
                blocks = executed(project, program, folder, test.read_text()) - at_start
                found[test.relative_to(project.repo).as_posix()] = sorted(blocks)
    return found


def cases(project: Project) -> list[Case]:
    """Every function whose header is one line, and that a test executes but the start of the program does not."""
    download(project)
    if not project.coverage.exists():
        project.coverage.write_text(json.dumps(record(project)))
    runners = defaultdict(set)
    for test, blocks in json.loads(project.coverage.read_text()).items():
        for block in blocks:
            runners[block].add(test)
    found = []
    for block, tests in sorted(runners.items()):
        path, _, line = block.rpartition(":")
        if header := FUNCTION.match((project.repo / path).read_text().split("\n")[int(line) - 1]):
            found.append(Case(path, ".".join(filter(None, header.groups())), int(line) + 1, frozenset(tests)))
    return found
