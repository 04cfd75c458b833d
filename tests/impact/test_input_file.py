"""`--input`: the request as YAML or JSON."""

import json
from pathlib import Path

import pytest
import yaml

from phasegate.errors import UserError
from phasegate.impact.api import analyze
from phasegate.impact.request import read_request
from tests.impact.project import Report

PRICE = "src/shop/price.py"


@pytest.fixture
def ask(shop, tmp_path):
    def report(content, dump=yaml.safe_dump, encoding="utf-8"):
        text = content if isinstance(content, str) else dump({"impact_analysis_input": content})
        (tmp_path / "input").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        return Report(analyze(read_request(shop.root, str(tmp_path / "input"))))

    return report


@pytest.mark.parametrize(("dump", "encoding"), [(yaml.safe_dump, "utf-8-sig"), (json.dumps, "utf-8-sig")])
def test_every_field_has_its_effect(shop, ask, dump, encoding):
    shop.edit(PRICE, "total(items)", "total(items, tax)").edit("src/shop/other.py", "1", "2")
    content = {
        "change_set": {"diff": shop.git("diff").decode(), "commit_or_pr": "PR 7", "change_summary": "Fix the tax"},
        "target": [{"file": PRICE, "symbol": "total", "kind": "Function", "location": f"{PRICE}:1"}],
        "context": {
            "language": "python",
            "entrypoints_hint": ["src/shop/cli.py:main"],
            "risk_profile": "pii",
            "constraints": {"max_graph_depth": "2", "maxItemsPerSection": 7},
            "weights": {"breaking_change": 50, "public_interface_change": 0},
        },
    }
    report = ask(content, dump, encoding)
    assert report.targets == {"total": "modified"}
    assert report.body["meta"]["scope"] == {
        "max_graph_depth": 2,
        "max_items_per_section": 7,
        "analyzed_from": "diff (PR 7)",
    }
    assert (report.body["change_overview"]["summary"], report.body["change_overview"]["change_type"]) == (
        "Fix the tax",
        "bugfix",
    )
    assert report.rows("transitive", "relation") == {"fanout_from_entrypoint"}
    assert report.factors == {"security_critical_path": 15, "breaking_change": 50}
    assert "As given, the language is python." in report.body["unknowns_and_assumptions"]["assumptions"]


def test_a_commit_a_list_of_files_or_a_line_is_enough(shop, ask):
    shop.edit(PRICE, "sum(items)", "0").commit()
    assert ask({"change_set": {"commit_or_pr": "HEAD"}}).targets == {"total": "modified"}
    assert ask({"change_set": {"commit_or_pr": "HEAD~1...main"}}).targets == {"total": "modified"}
    assert ask({"change_set": {"changed_files": [PRICE]}}).targets == {PRICE: "suspected"}
    assert ask({"target": [{"file": PRICE, "location": "L7-L8"}]}).targets == {"label": "suspected"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a: [", "line 1 is neither YAML nor JSON"),
        ("change_set: {}", "unknown key 'change_set'. The keys are impact_analysis_input"),
        ("impact_analysis_input: {target: [], target: []}", "'target' appears twice"),
        ({"targets": []}, "unknown key 'targets'. Did you mean 'target'"),
        ({"target": [{"symbol": "total"}]}, r"target\[0\].file: missing"),
        ({"target": [{"file": PRICE, "kind": "thing"}]}, r"target\[0\].kind: expected one of"),
        (
            {"context": {"constraints": {"max_graph_depth": 0}}},
            "max_graph_depth: expected a whole number from 1 to 100",
        ),
        ({"context": {"weights": {"data_write": -1}}}, "weights.data_write: expected a whole number from 0 to 100"),
        ({"context": {"weights": {"data_writes": 1}}}, "Did you mean 'data_write'"),
        ({"context": []}, "context: expected a mapping"),
        ({"change_set": {"commit_or_pr": "https://example.com/pull/7"}}, "commit_or_pr: .* is no commit or range"),
        ({"change_set": {"changed_files": []}}, "names no change"),
    ],
)
def test_a_bad_request_names_the_field(ask, content, message):
    with pytest.raises(UserError, match=message):
        ask(content)


def test_the_example_in_the_manual_works(ask):
    manual = (Path(__file__).parents[2] / "docs/impact.md").read_text()
    report = ask(manual.partition("## The input file")[2].partition("```yaml\n")[2].partition("```")[0])
    assert report.targets == {"total": "suspected"}
    assert report.body["risk_assessment"]["scoring_model"]["weights"]["breaking_change"] == 30
