"""`--coverage`. The coverage.py files are written by coverage.py itself."""

import coverage
import pytest

from phasegate.errors import UserError

PRICE = "src/shop/price.py"


def record(shop, contexts, prefix="", arcs=False):
    file = shop.root.parent / "recorded"
    data = coverage.CoverageData(str(file))
    for context, lines in {"": [1, 6], **contexts}.items():
        data.set_context(context)
        if arcs:
            data.add_arcs({prefix + PRICE: [arc for line in lines for arc in ((-1, line), (line, -1))]})
        else:
            data.add_lines({prefix + PRICE: lines})
    data.write()
    return str(file)


def first_tier(report):
    return [path for path, priority in report.priorities.items() if priority == "p0"]


@pytest.mark.parametrize(
    ("context", "prefix", "arcs"),
    [
        ("tests/test_other.py::test_alone[a|b]|run", "", False),
        ("tests.test_other.test_alone", "/ci/build/", True),
        ("test_other.Case.test_alone", "C:\\build\\", False),
    ],
)
def test_recorded_tests_alone_are_p0_and_come_first(shop, context, prefix, arcs):
    file = record(shop, {context: [3], "tests/test_label.py::test_label|run": [7]}, prefix, arcs)
    report = shop.edit(PRICE, "sum(items)", "0").report(coverage=file)
    assert first_tier(report) == ["tests/test_other.py"]
    assert report.tests == ["tests/test_other.py", "tests/test_price.py", "tests/test_cli.py", "tests/test_label.py"]


def test_only_a_recorded_test_is_certain(shop):
    file = record(shop, {"tests/test_other.py::test_alone|run": [3]})
    listed = shop.edit(PRICE, "sum(items)", "0").report(coverage=file).plan["tests_to_run"]
    recorded, *guessed = (test["confidence"] for test in listed)
    assert recorded == 1 and 0 < min(guessed) <= max(guessed) <= 0.95


def test_a_json_report_with_contexts(shop):
    measured = coverage.Coverage(data_file=record(shop, {"tests/test_cli.py::test_main|run": [3]}, f"{shop.root}/"))
    measured.load()
    measured.json_report(outfile=str(shop.root.parent / "report.json"), show_contexts=True)
    report = shop.edit(PRICE, "sum(items)", "0").report(coverage=str(shop.root.parent / "report.json"))
    assert first_tier(report) == ["tests/test_cli.py"]


@pytest.mark.parametrize(
    "lines", [{"": [1, 6], "total": [3], "label": [7]}, {"": [1, 10], "total": [3, 7], "label": [11]}]
)
def test_coverage_from_before_or_after_a_change_that_moves_lines(shop, lines):
    contexts = {"": lines[""], "tests/test_price.py::a": lines["total"], "tests/test_label.py::a": lines["label"]}
    file = record(shop, contexts)
    shop.edit(PRICE, "    return sum", "    a = 1\n    b = 1\n    c = 1\n    d = 1\n    return sum")
    assert first_tier(shop.report(coverage=file)) == ["tests/test_price.py"]


LCOV = "TN:\r\nSF:src/shop/price.py\r\nDA:1,1\r\nDA:3,{}\r\nDA:6,1\r\nDA:7,0\r\nend_of_record\r\n"
COBERTURA = """<?xml version="1.0" encoding="UTF-8"?><coverage><sources><source>/ci/src</source></sources>
<class filename="shop/price.py"><line number="1" hits="1"/><line number="3" hits="{}"/></class></coverage>"""


@pytest.mark.parametrize("template", [LCOV, COBERTURA])
@pytest.mark.parametrize(("hits", "factors"), [(0, {"low_test_coverage": 15}), (2, {})])
def test_lcov_and_cobertura_give_the_coverage_factor(shop, tmp_path, template, hits, factors):
    (tmp_path / "report").write_bytes(template.format(hits).encode("utf-8-sig"))
    report = shop.edit(PRICE, "sum(items)", "0").report(coverage=str(tmp_path / "report"))
    assert report.factors == factors
    assert len(report.plan["tests_to_add_or_update"]) == len(factors)


def test_a_data_file_gives_the_coverage_factor(shop):
    report = shop.edit(PRICE, "sum(items)", "0").report(coverage=record(shop, {}))
    assert report.factors == {"low_test_coverage": 15}


def test_a_changed_file_that_the_coverage_lacks_is_stated(shop):
    report = shop.edit("src/shop/other.py", "1", "2").report(coverage=record(shop, {"tests/test_cli.py::a": [3]}))
    assert "src/shop/other.py:1: the coverage has nothing on alone" in report.unknowns
    assert first_tier(report) == ["tests/test_other.py"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "holds no coverage"),
        (b"{}", "it lacks 'files'"),
        (b'{"files": {"a.py": {"executed_lines": [Infinity]}}}', "cannot read"),
        (b"<coverage>", "cannot read"),
        (b"SQLite format 3\0 and no more", "cannot read"),
        (b"SF:src/shop/price.py\nDA:1,1\n", "no end_of_record"),
        (b"SF:elsewhere.py\nDA:1,1\nend_of_record\n", "no file in .* is in this repo"),
    ],
)
def test_unusable_coverage_is_an_error(shop, tmp_path, content, message):
    (tmp_path / "report").write_bytes(content)
    with pytest.raises(UserError, match=f"--coverage: .*{message}"):
        shop.report(coverage=str(tmp_path / "report"))


def test_the_tests_that_ran_a_generated_file_are_p0(shop):
    shop.edit(PRICE, "def ", "# This file is generated. Do not edit.\ndef ").commit()
    file = record(shop, {"tests/test_other.py::test_alone|run": [4]})
    report = shop.edit(PRICE, "sum(items)", "0").report(coverage=file)
    assert (first_tier(report), report.tests[0]) == (["tests/test_other.py"], "tests/test_other.py")
    assert f"{PRICE}:1: skipped: generated" in report.unknowns
