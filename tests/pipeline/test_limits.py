"""A pipeline that could outgrow one of AWS's limits is refused, with what to cut."""

import json
import re

import pytest

from cdk.definition import definition
from phasegate.errors import UserError
from phasegate.pipeline.limits import definition_bytes


def matrices(count, width=64, name="m", **keys):
    return [{"name": f"{name}{n}", "run": "x", "matrix": {"N": list(range(width))}, **keys} for n in range(count)]


ONE = [{"name": "a", "run": "x"}]
LARGE = dict.fromkeys("ABC", "p" * 16000)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"params": LARGE | {"D": "p" * 16000}, "phases": ONE}, r"params: their defaults together are over 49152"),
        (
            {
                "params": LARGE | {"D": ""},
                "phases": ONE,
                "triggers": [{"schedule": "rate(1 day)", "input": {"pool": "a", "params": {"D": "p" * 16000}}}],
            },
            r"input.params: these and the defaults together",
        ),
        ({"phases": matrices(100)}, r"come to 6400 with their branches, .* a state machine's 1,048,576. Cut a matrix"),
        ({"phases": matrices(2, name="x" * 50)}, r"too many for the 32,768 characters"),
        ({"phases": matrices(2, retries=10)}, r"history has room for \d+. Lower 'retries'"),
        ({"env": dict.fromkeys("AB", "x" * 32700), "phases": [ONE[0] | {"run": "x" * 999}]}, r"Move text into files"),
        (
            {"phases": [*matrices(2, artifacts="a"), ONE[0] | {"artifactsFrom": ["m0", "m1"]}]},
            r"artifactsFrom: has more phases than its task has room for, which is 9\d",
        ),
        (
            {"phases": [{"name": f"p{n}", "run": "x", "role": f"arn:aws:iam::{n:012}:role/deploy"} for n in range(99)]},
            r"0 secrets and 99 roles, too many for one IAM policy",
        ),
    ],
    ids=["params", "trigger", "definition", "summary", "history", "text", "urls", "policy"],
)
def test_what_would_pass_a_limit(read, keys, message):
    with pytest.raises(UserError, match=message):
        read(json.dumps(keys))


def test_the_largest_pipelines_that_the_manual_offers_are_taken(read):
    phases = [*matrices(1, name="x" * 55, retries=10, artifacts="a"), ONE[0] | {"artifactsFrom": "x" * 55 + "0"}]
    assert len(read(json.dumps({"params": LARGE, "setup": "x", "finally": "x", "phases": phases}))["phases"]) == 65
    hundred = [{"name": f"{n:060}", "run": "x", "retries": 10} for n in range(100)]
    assert len(read(json.dumps({"phases": hundred}))["phases"]) == 100


@pytest.mark.parametrize("name", ["m", "x" * 55], ids=["short", "long"])
@pytest.mark.parametrize(("plain", "groups", "width"), [(1, 0, 0), (99, 0, 0), (0, 1, 64), (0, 40, 1), (20, 20, 2)])
def test_the_estimate_of_a_definition_is_above_the_real_one_and_near_it(read, name, plain, groups, width):
    phases = [*({"name": f"p{name}{n}", "run": "x"} for n in range(plain)), *matrices(groups, width, name)]
    plan = read(json.dumps({"heartbeatSeconds": 3600, "phases": phases}))
    function = f"arn:aws-us-gov:lambda:us-gov-west-1:{0:012}:function:{'f' * 64}"
    longest = {"Partition": "aws-us-gov", "Table": "t" * 255, "CheckFunction": function, "ControlFunction": function}
    real = len(re.sub(r"\$\{(\w+)\}", lambda found: longest[found[1]], json.dumps(definition(plan), separators=",:")))
    assert real <= definition_bytes(plan) < 1.15 * real
