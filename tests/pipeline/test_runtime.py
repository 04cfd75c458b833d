"""The keys that say how a command runs."""

import pytest
import yaml

from phasegate.errors import UserError
from phasegate.pipeline.file import load_plans

ROLE = "arn:aws:iam::111122223333:role/ci/deploy"


@pytest.fixture
def load(tmp_path):
    def run(phase=(), **keys):
        pipeline = {"phases": [{"name": "one", "run": "make", **dict(phase)}], **keys}
        (tmp_path / "p.yaml").write_text(yaml.safe_dump({"pipelines": {"build": pipeline}}))
        return load_plans(tmp_path / "p.yaml", {})["build"]

    return run


def runtime(command):
    return {key: command[key] for key in ("shell", "image", "role") if key in command}


def test_a_commands_own_keys_win_over_its_pipelines(load):
    plan = load({"image": "go:${V}"}, params={"V": 1}, shell="sh -e", image="debian", setup={"run": "x", "role": ROLE})
    assert runtime(plan["phases"][0]) == {"shell": "sh -e", "image": "go:${V}"}
    assert runtime(plan["hooks"]["setup"]) == {"shell": "sh -e", "image": "debian", "role": ROLE}


def test_a_plan_without_them_is_as_released(load):
    assert runtime(load()["phases"][0]) == {} and "isolated" not in load(isolated="no")
    assert load(isolated="yes")["isolated"] is True


def test_the_impact_step_takes_none_from_its_pipeline(load):
    plan = load({"run": None, "uses": "impact"}, params={"BASE": "main"}, image="debian", role=ROLE)
    assert runtime(plan["phases"][0]) == {}


@pytest.mark.parametrize(
    ("phase", "message"),
    [
        ({"shell": "bash -o 'pipefail"}, "shell: .* No closing quotation"),
        ({"shell": "-eo pipefail"}, "shell: .* must be a program"),
        ({"image": "--privileged"}, "image: .* such as python"),
        ({"image": "python:${PY}"}, "image: uses the param PY"),
        ({"role": "deploy"}, "role: .* whole ARN"),
        ({"role": ROLE + "*"}, "role: .* no wildcard"),
        ({"run": None, "uses": "impact", "image": "debian"}, "takes no 'shell', 'image' or 'role'"),
    ],
)
def test_a_bad_value_is_refused_by_name(load, phase, message):
    with pytest.raises(UserError, match=message):
        load(phase)


@pytest.mark.parametrize("typed", ["dist/*.whl\n\n  my reports/**\r\n", ["dist/*.whl\nmy reports/**\n"]])
def test_patterns_typed_one_a_line_are_a_list(load, typed):
    assert load({"artifacts": typed})["phases"][0]["artifacts"] == ["dist/*.whl", "my reports/**"]
