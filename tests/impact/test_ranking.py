"""The order of the test files. The right one is always `test_z.py`, which a tie would put last."""

import json

import pytest

from phasegate.impact.verify.branches import branches
from phasegate.impact.verify.clues import BREADTH, LINK_CLUES, NODE_CLUES
from phasegate.impact.verify.model import WEIGHTS
from phasegate.impact.verify.signals import SIGNALS


def ranked(project, source, wrong, right):
    """The report on a change to the line `mark = 1`."""
    tests = {"tests/test_a.py": wrong, "tests/test_z.py": right}
    project.commit({"lib.py": source, **{path: f"from lib import *\n\n{text}\n" for path, text in tests.items()}})
    report = project.edit("lib.py", "mark = 1", "mark = 2").report()
    assert set(report.tests) == set(tests)
    return report


@pytest.mark.parametrize(
    ("method", "syntax"),
    [
        ("__getitem__", "box[0]"),
        ("__setitem__", "box[0] = 1"),
        ("__delitem__", "del box[0]"),
        ("__contains__", "0 in box"),
        ("__len__", "len(box)"),
        ("__lt__", "box < 1"),
        ("__iter__", "for _ in box: pass"),
        ("__exit__", "with box: pass"),
    ],
)
def test_syntax_calls_the_special_method_of_a_known_value(project, method, syntax):
    source = f"class Box:\n    def {method}(self, *rest):\n        mark = 1\n\ndef use(box: Box):\n    {syntax}\n"
    report = ranked(project, source, "def test_it(): Box()", "def test_it(): use(Box())")
    assert report.tests[0] == "tests/test_z.py"
    assert report.plan["tests_to_run"][0]["purpose"].startswith("Its calls lead to")


DECORATED = """
    def traced(function):
        {outer}
        def inner():
            {inner}
            return function()
        return inner

    @traced
    def work():
        pass

    def apply():
        return traced(len)
    """


def test_a_decorator_runs_at_import_and_not_with_what_it_decorates(project):
    source = DECORATED.format(outer="mark = 1", inner="pass")
    assert ranked(project, source, "def test_it(): work()", "def test_it(): apply()").tests[0] == "tests/test_z.py"


def test_a_wrapper_runs_with_what_it_wraps(project):
    source = DECORATED.format(outer="pass", inner="mark = 1").replace(
        "return traced(len)",
        "if a:\n            if b:\n                if c:\n                    if d:\n" + " " * 24 + "traced(len)",
    )
    assert ranked(project, source, "def test_it(): apply()", "def test_it(): work()").tests[0] == "tests/test_z.py"


@pytest.mark.parametrize(
    "source",
    [
        "def first():\n    mark = 1\n\nTAGS = {'with': first}\n\ndef run(text):\n    TAGS[text]()\n",
        "class P:\n    def on_with(self):\n        mark = 1\n\ndef run(text):\n    getattr(P(), f'on_{text}')()\n",
    ],
)
def test_a_key_counts_in_a_string_more_than_in_code(project, source):
    wrong = "def test_it():\n    with a: run('x')\n    with b: run('y')"
    right = "def test_it():\n    with a: pass\n    run('with')"
    assert ranked(project, source, wrong, right).tests[0] == "tests/test_z.py"


def test_a_key_counts_where_it_stands_as_its_peers_do(project):
    table = ", ".join(f"'{key}': {'first' if key == 'last' else 'len'}" for key in ("last", "upper", "trim", "sum"))
    source = f"def first():\n    mark = 1\n\nFILTERS = {{{table}}}\n\ndef run(text):\n    FILTERS[text]()\n"
    both = "def test_it():\n    run('x|upper|trim|sum')\n    run({!r})"
    assert ranked(project, source, both.format("x last"), both.format("x|last")).tests[0] == "tests/test_z.py"


def test_generated_code_calls_what_it_names(project):
    source = "def glue():\n    mark = 1\n\ndef emit():\n    return 'x = glue(y)'\n\ndef skip():\n    return 'x'\n"
    assert ranked(project, source, "def test_it(): skip()", "def test_it(): emit()").tests[0] == "tests/test_z.py"


def test_a_branch_is_taken_by_the_tests_that_name_its_condition(project):
    source = "def _seal():\n    mark = 1\n\ndef make(frozen=0, slots=0):\n    if frozen:\n        _seal()\n"
    report = ranked(project, source, "def test_it(): make(slots=1)", "def test_it(): make(frozen=1)")
    assert report.tests[0] == "tests/test_z.py"


def test_an_override_is_run_by_the_tests_of_its_class(project):
    source = "class Base:\n    def run(self):\n        self.step()\n    def step(self): pass\n"
    source += "class Left(Base):\n    def step(self): pass\nclass Right(Base):\n    def step(self):\n        mark = 1\n"
    report = ranked(project, source, "def test_it(): Left().run()", "def test_it(): Right().run()")
    assert report.tests[0] == "tests/test_z.py"


@pytest.mark.parametrize("depth", [0, 1, 3, 6])
def test_a_chain_of_plain_calls_is_p0_and_an_import_alone_p2(project, depth):
    source = "def f0():\n    mark = 1\n" + "".join(f"def f{n + 1}():\n    f{n}()\n" for n in range(depth))
    report = ranked(project, source, "def test_it(): pass", f"def test_it(): f{depth}()")
    assert report.priorities == {"tests/test_z.py": "p0", "tests/test_a.py": "p2"}


def test_the_weights_were_fitted_for_the_signals_that_the_code_has():
    weights = json.loads(WEIGHTS.read_text())
    names = [tuple(weights[part]) for part in ("node clues", "link clues", "breadth", "signals")]
    assert names == [NODE_CLUES, LINK_CLUES, BREADTH, SIGNALS], "run `python -m benchmarks.impact fit`"


def test_a_coroutine_is_run_by_tests_that_await(project):
    source = "async def work():\n    mark = 1\n"
    report = ranked(project, source, "def test_it(): work()", "async def test_it(): await work()")
    assert report.tests[0] == "tests/test_z.py"


def test_the_branches_around_a_line_have_kinds_and_words():
    lines = ["def f():", " if self.is_strict:", "  if x is None:", "   pass", "  else:", "   raise Refused(why())"]
    assert branches(lines, 4) == (["unset", "if"], ("is_strict",))
    assert branches(lines, 6) == (["raise", "else", "if"], ("Refused", "is_strict"))


def test_the_purpose_tells_changed_code_from_code_that_depends_on_the_change(project):
    project.commit(
        {
            "requirements.txt": "typer==1.0\n",
            "lib.py": "import typer\n\ndef ask():\n    typer.prompt('x')\n\ndef add():\n    return 1\n",
            "tests/test_ask.py": "from lib import ask\n\ndef test_it(): ask()\n",
            "tests/test_add.py": "from lib import add\n\ndef test_it(): add()\n",
        }
    )
    report = project.edit("requirements.txt", "1.0", "2.0").edit("lib.py", "return 1", "return 2").report()
    assert {test["ref"]: test["purpose"] for test in report.plan["tests_to_run"]} == {
        "tests/test_ask.py": "Its calls lead to ask, which depends on the change.",
        "tests/test_add.py": "Its calls lead to add.",
    }
