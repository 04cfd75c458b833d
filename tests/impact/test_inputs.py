"""Refs, diffs, file names and targets: each gives the same change, or a clear error."""

import difflib
import random
import shutil

import pytest

from phasegate.errors import UserError
from phasegate.impact.api import analyze_refs
from phasegate.impact.change.patch import read_patch
from phasegate.impact.change.tree import Folder, Overlay
from phasegate.impact.request import parse_target
from phasegate.impact.text import decode
from tests.impact.project import Project

PRICE = "src/shop/price.py"


def without_source(report):
    return {**report.body, "meta": None}


def test_refs_working_tree_and_diff_agree(shop):
    shop.edit(PRICE, "sum(items)", "sum(items) + 1")
    diff, in_tree = shop.git("diff").decode(), shop.report()
    applied = shop.report(diff=diff)
    shop.commit().git("checkout", "-q", "HEAD~1")
    for report in (applied, shop.report(diff=diff), shop.report(base="HEAD", head="main")):
        assert without_source(report) == without_source(in_tree)
    assert in_tree.targets == {"total": "modified"}


def test_a_base_that_has_moved_on_adds_nothing_to_the_change(shop):
    shop.git("checkout", "-qb", "work")
    shop.edit(PRICE, "sum(items)", "0").commit().git("checkout", "-q", "main")
    shop.edit("src/shop/other.py", "1", "2").commit()
    analysis = analyze_refs(shop.root, "main", "work")
    assert (analysis.changed_files, analysis.tests[0]) == ([PRICE], "tests/test_price.py")


def test_an_empty_change_has_no_targets_and_score_0(shop):
    for report in (shop.report(), shop.report(diff=""), shop.report(base="main", head="main")):
        assert (report.targets, report.score, report.tests, report.changed) == ({}, 0, [], [])


@pytest.mark.parametrize("ref", ["nowhere", "", "--output=written", "-h", "HEAD:src", "HEAD..HEAD", "a\0b", "^HEAD"])
def test_a_bad_ref_is_an_error_and_never_an_option(shop, ref):
    with pytest.raises(UserError, match=r"--base: .* is no commit"):
        shop.report(base=ref)
    with pytest.raises(UserError, match=r"--head: .* is no commit"):
        shop.report(base="HEAD", head=ref)
    assert shop.git("status", "--short") == b""


def test_a_shallow_clone_without_the_base_says_so(shop, tmp_path):
    shop.edit(PRICE, "sum(items)", "0").commit().git("clone", "-q", "--depth=1", shop.root.as_uri(), tmp_path / "clone")
    with pytest.raises(UserError, match="shallow: run `git fetch --unshallow`"):
        analyze_refs(tmp_path / "clone", "HEAD~1", None)


@pytest.mark.parametrize("is_applied", [True, False])
@pytest.mark.parametrize("options", [(), ("--binary",), ("--no-prefix",), ("-U0",), ("--color=always",)])
def test_a_diff_with_quoted_paths_crlf_renames_modes_and_binaries(project, options, is_applied):
    files = {"prix é.py": b"def prix():\r\n    return 1\r\n", "old name.py": "def kept():\n    return 1\n"}
    project.commit(files | {"run.py": "x = 1\n", "logo.png": b"\0a", "gone.py": "def gone(): ...", "empty.py": ""})
    project.edit("prix é.py", "1", "2").write({"logo.png": b"\0b", "gone.py": None, "naïve.py": "def new(): ...\n"})
    project.git("mv", "old name.py", "名前.py")
    (project.root / "run.py").chmod(0o755)
    project.edit("empty.py", "", "def filled(): ...\n").commit()
    expected = project.report(base="HEAD~1", head="HEAD")
    diff = decode(project.git("diff", *options, "HEAD~1", "HEAD"))
    if not is_applied:
        project.git("checkout", "-q", "HEAD~1")
    report = project.report(diff=diff)
    assert report.changed == sorted([*files, "run.py", "logo.png", "gone.py", "naïve.py", "名前.py", "empty.py"])
    assert (report.targets["prix"], report.targets["old name.py"]) == ("modified", "deleted")
    assert without_source(report) == without_source(expected)


def test_a_diff_from_diff_and_one_from_format_patch(shop):
    shop.edit(PRICE, "sum(items)", "0").commit()
    mail = shop.git("format-patch", "-1", "--stdout").decode()
    plain = f"--- old/{PRICE}\t2020-01-01\n+++ new/{PRICE}\t2020-01-02\n@@ -9 +9 @@\n-    return 1\n+    return 0\n"
    assert shop.report(diff=mail).targets == shop.report(diff=plain).targets == {"total": "modified"}


@pytest.mark.parametrize(
    ("diff", "message"),
    [
        (f"--- a/{PRICE}\n+++ b/{PRICE}\n@@ -1 +1 @@\n-a\n+b\n", "does not match the working tree.*has other lines"),
        ("--- a/no.py\n+++ b/no.py\n@@ -1 +1 @@\n-a\n+b\n", "does not match the working tree.*not in the repo"),
        (f"--- a/{PRICE}\n+++ b/{PRICE}\n@@ -1,5 +1,5 @@\n-a\n", "damaged or cut short"),
        (f"diff --git a/{PRICE} b/{PRICE}\nindex 1..2 100644\n", "cut short"),
        ("--- a/../x.py\n+++ b/../x.py\n@@ -1 +1 @@\n-a\n+b\n", "outside the repo"),
        ("M src/shop/price.py\n", "not a unified diff"),
    ],
)
def test_a_diff_that_cannot_be_used_is_an_error(shop, diff, message):
    with pytest.raises(UserError, match=message):
        shop.report(diff=diff)


def test_file_names_make_everything_in_them_suspected(shop):
    report = shop.report(files=("./src\\shop\\price.py",))
    assert (report.targets, report.callers) == ({PRICE: "suspected"}, {"src/shop/cart.py:4"})
    assert shop.write({PRICE: None}).report(files=(PRICE,)).targets == {PRICE: "deleted"}
    with pytest.raises(UserError, match=r"--files: 'src/shop/card.py' is no file .* Did you mean 'src/shop/cart.py'"):
        shop.report(files=("src/shop/card.py",))


def test_a_target_wins_over_the_diff(shop):
    shop.edit(PRICE, "sum(items)", "0").edit("src/shop/other.py", "1", "2")

    def targets(text, **options):
        return shop.report(targets=(parse_target(text),), **options).targets

    assert targets(f"{PRICE}:total", base="HEAD") == targets(PRICE, base="HEAD") == {"total": "modified"}
    assert targets(f"{PRICE}:label", base="HEAD") == targets(f"{PRICE}:7") == {"label": "suspected"}
    with pytest.raises(UserError, match=r"has no symbol 'totl'. Did you mean 'total'"):
        targets(f"{PRICE}:totl")


def test_a_nested_function_can_be_named(project):
    project.commit({"a.py": "class A:\n    def b(self):\n        def c(): ...\n        return c()\n"})
    assert project.report(targets=(parse_target("a.py:A.b.c"),)).callers == {"a.py:4"}


def test_a_folder_without_git_takes_files_but_no_refs(shop):
    shutil.rmtree(shop.root / ".git")
    assert shop.report(files=(PRICE,)).callers == {"src/shop/cart.py:4"}
    with pytest.raises(UserError, match="not in a git working tree"):
        shop.report()


def test_a_subfolder_means_the_repo_around_it(shop):
    shop.edit(PRICE, "sum(items)", "0")
    assert analyze_refs(shop.root / "src", "HEAD", None).changed_files == [PRICE]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_source_files_as_people_save_them(project: Project, encoding):
    text = "# Café\r\ndef work():\r\n    return {}\r\n"
    project.commit({"a.py": text.format(1).encode(encoding), "b.py": "from a import work\nwork()\n"})
    report = project.write({"a.py": text.format(2).encode(encoding)}).report()
    assert (report.targets, report.callers) == ({"work": "modified"}, {"b.py:2"})


def test_utf_16_is_named_and_never_misread(project: Project):
    project.commit({"a.py": "x = 1\n".encode("utf-16")}).write({"a.py": "x = 2\n".encode("utf-16")})
    assert "a.py:1: skipped: binary" in project.report().unknowns
    code, _, error = project.run("--diff", "-", given="--- a/a.py\n".encode("utf-16"))
    assert (code, "--diff: this is not UTF-8" in error) == (2, True)


def test_a_diff_rebuilds_the_side_that_the_tree_lacks(tmp_path):
    chance = random.Random(1)
    for _ in range(200):
        lines = [f"line {number}\n" for number in range(12)]
        old, new = ([line for line in lines if chance.random() < 0.8] for _ in range(2))
        diff = "".join(difflib.unified_diff(old, new, "a/f", "b/f", n=chance.choice([1, 3])))
        for held in (old, new) if diff else ():
            (patched,) = read_patch(diff, Overlay(Folder(tmp_path, ()), {"f": "".join(held)}))
            assert (patched.old_text, patched.new_text) == ("".join(old), "".join(new))
