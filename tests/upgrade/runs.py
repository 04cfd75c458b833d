"""What the tests do with a run of the pipeline `released`."""

import json

from tests.e2e.harness import until

WHOLE_TRACE = ["build", "test", "ship 1.2"]


def status(cloud, run_id, **options):
    done = cloud.cli("status", run_id, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def artifacts(cloud, run_id, folder, **options):
    """The text of each, by its path."""
    done = cloud.cli("artifacts", run_id, "--output", folder, **options)
    assert done.returncode == 0, done.stderr
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def await_approval(cloud, run):
    def is_held():
        assert run.describe()["status"] == "RUNNING", run.wait()
        return run.states()[-1:] == ["Approval"]

    until(is_held, 200)


def approve_and_finish(cloud, run, run_id, **options):
    await_approval(cloud, run)
    done = cloud.cli("approve", run_id, **options)
    assert done.returncode == 0, done.stderr
    assert run.wait().status == "SUCCEEDED", run
    return run


def last_trace(cloud, run_id, folder):
    """Every phase that has touched the workspace in which the run ended."""
    found = artifacts(cloud, run_id, folder)
    return found[max(path for path in found if path.startswith("ship/"))].splitlines()


def warnings(run):
    """But for the one that every builder without made-up metrics gets."""
    return [text for text in run.summary.get("warnings", ()) if "CloudWatch has no NetworkOut points" not in text]


def lost_from(old, new, path=""):
    """The places at which `new` no longer has what `old` has. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [lost for key in old for lost in lost_from(old[key], new.get(key, "(missing)"), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            lost for at, pair in enumerate(zip(old, new, strict=True)) for lost in lost_from(*pair, f"{path}[{at}]")
        ]
    return [] if old == new else [f"{path}: {old!r} is now {new!r}"]
