"""Downloads the source distributions that the benchmark reads, and records their per-test coverage."""

import os
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

CACHE = Path(__file__).resolve().parents[1] / ".cache" / "impact"
TOOLS = ("pytest==8.4.2", "pytest-cov==7.1.0", "coverage==7.18.0")
BASELINE = "pytest-impacted==0.36.0"


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    package: str
    test_needs: str = ""
    tests: str = "tests"

    @property
    def home(self) -> Path:
        return CACHE / f"{self.name.rpartition('/')[2]}-{self.version}"

    @property
    def repo(self) -> Path:
        return self.home / "repo"

    @property
    def python(self) -> Path:
        return self.home / "venv" / "bin" / "python"

    @property
    def coverage(self) -> Path:
        return self.home / "contexts.coverage"


# The ranking was designed on DESIGN, and never tried on HELD_OUT before it was final.
HEADLINE = (
    Project("marshmallow", "4.4.0", "src/marshmallow", "simplejson==4.3.0 tzdata==2026.6"),
    Project("attrs", "26.1.0", "src/attr", "hypothesis==6.177.3 cloudpickle==3.1.3 pympler==1.1"),
    Project("jinja2", "3.1.6", "src/jinja2", "trio==0.35.0"),
)
DESIGN = (
    *HEADLINE,
    Project("click", "8.5.1", "src/click"),
    Project("flask", "3.1.3", "src/flask", "asgiref==3.9.1 python-dotenv==1.1.1"),
    Project(
        "structlog",
        "26.1.0",
        "src/structlog",
        "pytest-asyncio==1.5.0 pretend==1.0.9 simplejson==4.3.0 time-machine==3.6.0 rich==15.0.0",
    ),
    Project("wtforms", "3.3.2", "src/wtforms", "babel==2.19.0 email-validator==2.4.0"),
    Project("mistune", "3.4.0", "src/mistune"),
)
HELD_OUT = (
    Project("pyjwt", "2.15.1", "jwt", "cryptography==51.0.1"),
    Project("tinydb", "4.9.0", "tinydb", "pyyaml==6.0.5"),
    Project("oauthlib", "4.0.1", "oauthlib", "cryptography==51.0.1 pyjwt==2.15.1 blinker==1.9.0"),
    Project("parso", "0.8.8", "parso", tests="test"),
    Project("pathspec", "1.1.1", "pathspec"),
    Project("arrow", "1.4.0", "arrow", "pytest-mock==3.17.0 pytz==2026.6 simplejson==4.3.0 dateparser==1.5.1"),
)


def run(*command: object, cwd: Path | None = None) -> str:
    return subprocess.run(list(map(str, command)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def commit_all(repo: Path) -> None:
    run("git", "init", "-q", cwd=repo)
    run("git", "add", "-A", cwd=repo)
    run("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "commit", "-qm", "base", cwd=repo)


def download(project: Project) -> None:
    """Unpacks the source distribution as a git repository with one commit."""
    if project.repo.exists():
        return
    project.home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=project.home) as scratch:
        pip = (sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", project.name)
        run(*pip, "-d", scratch, f"{project.name}=={project.version}")
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        unpacked = next(path for path in Path(scratch).iterdir() if path.is_dir())
        with (unpacked / ".gitignore").open("a") as ignore:
            ignore.write("\n__pycache__/\n.hypothesis/\n*.egg-info/\n")
        commit_all(unpacked)
        unpacked.rename(project.repo)


def clone(project: Project) -> None:
    """For a project that is named as on GitHub, and whose version is a commit."""
    if not project.repo.exists():
        run("git", "clone", "-q", "--no-checkout", f"https://github.com/{project.name}", project.repo)
        run("git", "checkout", "-q", project.version, cwd=project.repo)


def record_coverage(project: Project) -> None:
    """Runs the project's tests in a virtual environment of its own, with one coverage context for each test."""
    download(project)
    if project.coverage.exists():
        return
    run(sys.executable, "-m", "venv", project.home / "venv")
    needs = [*TOOLS, *project.test_needs.split(), *([BASELINE] if project in HEADLINE else [])]
    run(project.python, "-m", "pip", "install", "-q", *needs, "-e", project.repo)
    settings, partial = project.home / "coveragerc", project.home / "partial.coverage"
    (project.home / "pytest.ini").touch()  # Or a project that has no settings would get those of this repo.
    settings.write_text("[run]\nrelative_files = true\n")
    pytest = [str(project.python), "-m", "pytest", "-q", "-p", "no:cacheprovider", "-o", "addopts=", project.tests]
    pytest += [f"--rootdir={project.repo}", "--continue-on-collection-errors", "-m", "not stress"]
    options = [f"--cov={project.package}", f"--cov-config={settings}", "--cov-context=test", "--cov-report="]
    with (project.home / "pytest.log").open("w") as log:
        environment = {**os.environ, "COVERAGE_FILE": str(partial)}
        done = subprocess.run([*pytest, *options], cwd=project.repo, env=environment, stdout=log, stderr=log)
    if done.returncode not in (0, 1):  # A test that fails has still executed code.
        raise SystemExit(f"the tests of {project.name} did not run: see {log.name}")
    partial.rename(project.coverage)
