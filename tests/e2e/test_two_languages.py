"""The two-language example, on a small repository with real npm and pip."""

import json
import os
import subprocess
import sys
import zipfile

from tests.e2e.harness import unique, until

SCRIPTS = {
    "lint": "node --check index.js",
    "test": "test -e node_modules/tiny/package.json && while test -e ../HANG; do sleep 1; done",
    "build": "mkdir dist && cp index.js dist",
}
FILES = {
    "api/requirements.txt": "--no-index\n--find-links vendor\ntiny\n",
    "api/test_api.py": "import tiny, unittest\nclass T(unittest.TestCase):\n def test(self): assert tiny.N == 1\n",
    "web/package.json": json.dumps({"scripts": SCRIPTS, "dependencies": {"tiny": "file:tiny"}}),
    "web/tiny/package.json": '{"name": "tiny", "version": "1.0.0"}',
    "web/.npmrc": "offline=true\nupdate-notifier=false\n",
    "web/index.js": "// the front end\n",
    "deploy": '#!/bin/sh\necho "deployed $(cat "$1/index.js")"\n',
}
WHEEL = {
    "tiny.py": "N = 1\n",
    "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
    "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    "tiny-1.dist-info/RECORD": "",
}


def make_repository(folder):
    """Returns a commit whose tests hang, and a later one that passes."""
    for name, text in (FILES | {"HANG": "", "api/vendor/.keep": ""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    with zipfile.ZipFile(folder / "api/vendor/tiny-1-py3-none-any.whl", "w") as wheel:
        for name, text in WHEEL.items():
            wheel.writestr(name, text)
    script = """chmod +x deploy; (cd web; npm install --package-lock-only --no-audit >&2)
        git init -q; git config user.name test; git config user.email test@example.com
        git add .; git commit -qm hangs; git rev-parse HEAD
        git rm -q HANG; git commit -qm passes; git rev-parse HEAD"""
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, text=True).split()


def test_a_push_supersedes_the_last_and_main_ships_behind_an_approval_and_a_lock(cloud, new_builder, tmp_path):
    hangs, passes = make_repository(tmp_path / "shop")
    (tools := tmp_path / "bin").mkdir()
    for name in ("python3", "python3.11", "python3.12"):  # one interpreter stands for both versions
        (tools / name).write_text(f'#!/bin/sh\nPIP_DISABLE_PIP_VERSION_CHECK=1 exec "{sys.executable}" "$@"\n')
        (tools / name).chmod(0o755)
    pool = unique()
    for builder in [new_builder(pool, start=False) for _ in range(2)]:
        builder.env["PATH"] = f"{tools}:{os.environ['PATH']}"
        builder.start()

    def push(pipeline, branch, commit):
        params = {"REPO": str(tmp_path / "shop"), "BRANCH": branch, "COMMIT": commit}
        return cloud.execute(pipeline, pool=pool, params=params)

    older = push("ci", pool, hangs)
    until(lambda: "Run web" in older.states())
    newer = push("ci", pool, passes)
    checks = dict.fromkeys(["fetch", "install", "lint", "web", "api-3.11", "api-3.12"], "succeeded")
    assert newer.wait().statuses() == checks
    assert len({newer.summary["results"][name]["instanceId"] for name in checks}) == 2
    assert cloud.record(older.name)["summary"]["stoppedReason"] == "superseded"

    first = push("release", "main", passes)
    until(lambda: "Approval" in first.states())
    second = push("release", "main", passes)
    until(lambda: "Pause" in second.states())
    assert (cloud.journal(second.name, "dispatched"), cloud.cli("approve", first.name).returncode) == ([], 0)
    assert first.wait().status == "SUCCEEDED" and "deployed // the front end" in cloud.phase_log(first.name)
    until(lambda: "Run lint" in second.states())
    second.stop()
    restored = {entry["text"] for entry in cloud.journal(second.name, "note")}
    assert restored >= {f"The cache of app/{path} was restored." for path in ("api/wheels", "web/node_modules")}
