"""Says what kind of file a path is, and loads the module of its language on first use."""

import posixpath
import re
from functools import cache
from importlib import import_module

from phasegate.impact.languages.facts import Language

SUFFIXES = {
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), "javascript"),
    ".go": "go",
    ".java": "java",
}
MANIFEST = re.compile(
    r"(?:^|/)(?:[\w.-]*(?:requirements|constraints)[\w.-]*\.(?:txt|in)|requirements/[^/]+\.(?:txt|in)|pyproject\.toml"
    r"|setup\.cfg|Pipfile(?:\.lock)?|(?:poetry|uv|pdm|yarn)\.lock|package(?:-lock)?\.json|npm-shrinkwrap\.json"
    r"|pnpm-lock\.yaml|go\.(?:mod|sum)|pom\.xml|build\.gradle(?:\.kts)?|gradle\.lockfile)$"
)
CONFIG = re.compile(r"\.(?:ya?ml|jsonc?|toml|ini|cfg|conf|properties|env)$|(?:^|/)\.env(?:\.[\w.-]+)?$", re.I)
PROSE = re.compile(r"\.(?:md|rst|adoc)$|(?:^|/)(?:LICEN[CS]E|NOTICE|AUTHORS|CHANGELOG|README)(?:\.txt)?$", re.I)
MIGRATION = re.compile(r"(?:^|/)(?:migrations?|migrate|alembic/versions)/|(?:^|/)V\d[\d._]*__\w+\.sql$")
TEST_FOLDER = re.compile(r"(?:^|/)(?:tests|__tests__|__mocks__|testdata|e2e)/|(?:^|(?:^|/)src/)(?:test|spec)/")


def language_of(path: str) -> str:
    return SUFFIXES.get(path[path.rfind(".") :], "")


def kind_of(path: str) -> str:
    """One of code, sql, manifest, config, prose and other."""
    if language_of(path):
        return "code"
    if path.lower().endswith(".sql"):
        return "sql"
    for kind, pattern in (("manifest", MANIFEST), ("config", CONFIG), ("prose", PROSE)):
        if pattern.search(path):
            return kind
    return "other"


def in_test_folder(path: str) -> bool:
    return bool(TEST_FOLDER.search(path)) or posixpath.basename(path) == "conftest.py"


def is_auxiliary(path: str) -> bool:
    """Code that is not shipped: what it writes or exports puts nothing at risk."""
    return path.startswith(("benchmarks/", "bench/", "examples/", "docs/"))


def in_migration_folder(path: str) -> bool:
    return bool(MIGRATION.search(path)) and not in_test_folder(path)


def folders_above(path: str) -> list[str]:
    """Nearest first, each with its final slash, down to "" for the root."""
    parts = path.split("/")[:-1]
    return ["".join(part + "/" for part in parts[:length]) for length in range(len(parts), -1, -1)]


@cache
def load(name: str) -> Language:
    language: Language = import_module(f"{__name__}.{name}").LANGUAGE
    return language
