import re
from pathlib import Path

import pytest

from phasegate.pipeline import model, request

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_every_key_is_documented():
    text = "".join((ROOT / "docs" / name).read_text() for name in ("pipeline.md", "gate.md", "runs.md"))
    keys = {*request.KEYS, *(key for section in model.SECTIONS.values() for key in section.keys())}  # noqa: SIM118
    assert [key for key in keys if not re.search(rf"[`{{]{key}[`:]", text)] == []
