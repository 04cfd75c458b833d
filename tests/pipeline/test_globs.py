"""The patterns that people bring from GitHub Actions, Buildkite, Jenkins and the shell."""

import json
import subprocess
import sys

import pytest

from phasegate.errors import UserError
from phasegate.pipeline import globs
from phasegate.pipeline.file import load_plans

PATHS = [
    ("docs/**", "docs/a/b.md docs/.hidden docs", "docs2/a.md a/docs/b"),
    ("docs", "docs/a.md", "docs2/a.md"),
    (".", "a a/b", ""),
    ("*.py", "a.py .a.py", "src/a.py a.PY"),
    ("**/*.py", "a.py .x/b/a.py", "a.pyc"),
    ("src/**/x", "src/x src/a/b/x", "src/ax"),
    ("src/**/*.{ts,tsx}", "src/a.ts src/b/c.tsx", "src/a.js a.ts"),
    ("{api/v{1..3},web}/**", "api/v2/a web/a", "api/v4/a"),
    ("**.js", "a.js a/b/c.js", "a.json"),
    ("docs/**.md", "docs/a.md docs/b/a.md", "a.md"),
    ("**/*-post.md", "my-post.md path/their-post.md", "post.md"),
    ("src/**/*.@(js|ts)", "src/a.js src/b/a.ts", "src/a.jsx"),
    ("**/!(*.md)", "a.py docs/a.py", "a.md docs/a.md"),
    ("v[0-9]+/?.[!c]", "v12/a.h", "v/a.h v1/a.c v1/ab.h"),
    ("[[:upper:]]*", "README", "readme"),
    ("app/[id]/*.[jt]s", "app/[id]/page.ts", "app/[slug]/page.ts"),
    ("app/(shop)/[[...user-id]]/**", "app/(shop)/[[...user-id]]/page.tsx", "app/shop/a/page.tsx"),
    ("{{project}}/c++/*", "{{project}}/c++/a", "project/c++/a"),
    ("routes/$id.tsx", "routes/$id.tsx", "routes/id.tsx"),
]


@pytest.fixture
def when(tmp_path):
    def read(**keys):
        phases = [{"name": "impact", "uses": "impact"}, {"name": "b", "run": "x", **keys}]
        (tmp_path / "p.yaml").write_text(json.dumps({"pipelines": {"p": {"params": {"BASE": ""}, "phases": phases}}}))
        return load_plans(tmp_path / "p.yaml")["p"]["phases"][1]

    return read


@pytest.mark.parametrize(("glob", "hits", "misses"), PATHS)
def test_paths(when, glob, hits, misses):
    read = when(when={"changed": glob})["changed"]
    assert [path for path in f"{hits} {misses}".split() if globs.selects_change(read, path)] == hits.split()
    folders = [path[:at] for path in hits.split() for at, letter in enumerate(path) if letter == "/"]
    assert [folder for folder in folders if not globs.may_hold_match(read[0], folder)] == []


def test_a_search_leaves_out_the_folders_that_cant_hold_a_match():
    folders = ["app", "app/node_modules", "web/dist", "web/dist/a", "lib"]
    assert [f for f in folders if globs.may_hold_match("{app,web}/dist/*.js", f)] == ["app", "web/dist"]


def test_the_last_glob_that_matches_decides(when):
    paths = ["src/a.py", "src/a.md", "src/README.md", "a.py"]
    for listed, chosen in (
        (["src/**", "!**/*.md", "src/README.md"], ["src/a.py", "src/README.md"]),
        (["!./src/"], ["a.py"]),
    ):
        read = when(when={"changed": listed})["changed"]
        assert [path for path in paths if globs.selects_change(read, path)] == chosen


@pytest.mark.parametrize(
    ("patterns", "hits", "misses"),
    [
        (["main"], ["main"], ["main/a", "Main", "", "main/"]),
        (["main", "release/*"], ["main", "release/1.2"], ["release", "release/1/2"]),
        (["release/**", "!release/**-alpha"], ["release/1/2"], ["release/1/2-alpha"]),
        (["v[12].[0-9]+.[0-9]+"], ["v1.10.1"], ["v3.0.0", "v1..1"]),
        (["!main"], ["dev", "a/b", ""], ["main"]),
        (["**"], ["a", "a/b"], [""]),
        ([""], [""], ["a"]),
    ],
)
def test_values(when, patterns, hits, misses):
    read = when(when={"params": {"BASE": patterns}})["whenParams"][0]["BASE"]
    assert [value for value in hits + misses if globs.selects_value(read, value)] == hits


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"when": {"changed": "src/*.{ts"}}, "never closed"),
        ({"when": {"changed": "^src/.*"}}, "regular expression"),
        ({"when": {"changed": "*.(js|ts)"}}, r"Write \{a,b\}"),
        ({"when": {"changed": "@(a/b|c)"}}, "inside parentheses"),
        ({"when": {"changed": "*.jsx?"}}, "optional letter"),
        ({"when": {"changed": "{1..999}"}}, "over 256 alternatives"),
        ({"when": {"changed": "/src"}}, "relative path"),
        ({"when": {"params": {"BASE": "/^release/"}}}, "regular expression"),
        ({"when": {"params": {"BASE": "main release/*"}}}, "several globs"),
        ({"when": {"params": {"BASE": "${HEAD}"}}}, "variable"),
        ({"artifacts": "target/*.jar, reports/**"}, "several globs"),
        ({"artifacts": "logs/**/*;coverage/**/*"}, "several globs"),
        ({"artifacts": ["dist", "!dist/*.map"]}, "only a 'when' can"),
    ],
)
def test_what_would_be_misread_is_refused_by_name(when, keys, message):
    with pytest.raises(UserError, match=message):
        when(**keys)


def test_anything_in_a_submodule_that_moved_may_have_changed(tmp_path):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words], cwd=tmp_path, check=True)

    git("init", "-q")
    for commit in "12":
        (tmp_path / "README").write_text(commit)
        git("add", "README")
        git("update-index", "--add", "--cacheinfo", f"160000,{commit * 40},lib/sub")
        git("commit", "-qm", commit)
    step = [sys.executable, "-m", "phasegate.agent.impact_step", tmp_path, "HEAD~", "HEAD", tmp_path / "out"]
    subprocess.run(step, check=True)
    changed = json.loads((tmp_path / "out/changed.json").read_text())
    tried = ["lib/sub/api/**", "**/*.py", "lib/sub", "lib/other/**", "README/*.py", "*.py"]
    assert [g for g in tried if any(globs.selects_change([g], path) for path in changed)] == tried[:3]
