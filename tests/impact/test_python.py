"""Who depends on a change in Python, including the cases that a plain call graph or import graph gets wrong."""

import pytest

WORK = "def work(x):\n    return x + 1\n"
SERVICE = """
    class Service:
        LIMIT = 5

        def __init__(self, db):
            self.db = db

        def work(self):
            return self.LIMIT + 1
    """


def test_callers_are_found_to_their_depth_and_tests_are_ranked(shop):
    report = shop.edit("src/shop/price.py", "sum(items)", "sum(items) + 1").report()
    assert report.targets == {"total": "modified"}
    assert report.rows("direct", "ref", "relation", "confidence") == {("src/shop/cart.py:4", "caller", 0.9)}
    assert report.rows("transitive", "ref", "relation", "depth") == {("src/shop/cli.py:4", "depends_on_caller", 2)}
    assert report.tests == ["tests/test_price.py", "tests/test_cli.py", "tests/test_label.py"]
    assert (report.priorities["tests/test_price.py"], report.priorities["tests/test_label.py"]) == ("p0", "p2")
    assert (report.score, report.unknowns) == (0, "")


@pytest.mark.parametrize(
    "user",
    [
        "from pkg.core import work as w\nw(1)",
        "import pkg.core\npkg.core.work(1)",
        "import pkg.core as c\nc.work(1)",
        "from pkg import renamed\nrenamed(1)",
        "from pkg.star import *\nwork(1)",
        "from ..core import work\nwork(1)",
        "from .. import core\ncore.work(1)",
        "from pkg.core import work\nrun(lambda: work(1))",
        "from pkg.core import work\ndef go(): return list(map(work, []))",
        "from pkg.core import work\n@work\ndef go(): pass",
        "def go():\n    from pkg.core import work; work(1)",
        "from pkg import core\ngetattr(core, 'work')(1)",
        "import importlib\nimportlib.import_module('pkg.core').work(1)",
        "from pkg.star import alias\nalias(1)",
    ],
)
def test_a_call_is_found_however_the_function_is_reached(project, user):
    project.commit(
        {
            "src/pkg/__init__.py": "from .core import work as renamed\n",
            "src/pkg/core.py": WORK,
            "src/pkg/star.py": "from .core import *\nalias = work\n",
            "src/pkg/sub/user.py": user + "\n",
        }
    )
    assert "src/pkg/sub/user.py:2" in project.edit("src/pkg/core.py", "+ 1", "+ 2").report().callers


@pytest.mark.parametrize(
    "body",
    [
        "def go(db):\n    return Service(db).work()",
        "def go(db):\n    s = Service(db); return s.work()",
        "def go(s: 'Service'):\n    return s.work()",
        "def go(s: Service | None):\n    return s.work()",
        "def make() -> Service: ...\ndef go(): return make().work()",
        "shared = Service(1)\ndef go(): return shared.work()",
        "class Sub(Service):\n    def go(self): return super().work()",
        "class Job:\n    def go(self): return self.s.work()\n    def __init__(self): self.s = Service(1)",
    ],
)
def test_a_method_call_is_resolved_through_its_receiver(project, body):
    other = "class Other:\n    def work(self): ...\n\ndef go():\n    Other().work()\n"
    project.commit({"service.py": SERVICE, "user.py": f"from service import Service\n{body}\n", "other.py": other})
    report = project.edit("service.py", "+ 1", "+ 2").report()
    assert report.rows("direct", "ref", "relation", "confidence") == {("user.py:3", "caller", 0.9)}


def test_a_constructor_is_called_through_its_class_and_heirs(project):
    user = "from service import Service\nclass Sub(Service): ...\nService(1)\ndef go():\n    Sub(1)\n"
    project.commit({"service.py": SERVICE, "user.py": user})
    assert project.edit("service.py", "= db", "= db or 1").report().callers == {"user.py:3", "user.py:5"}


def test_a_class_constant_leads_to_its_readers(project):
    test = "from service import Service\ndef test_it():\n    assert Service(1).work()\n"
    user = "from service import Service\ndef go():\n    return Service.LIMIT\n"
    project.commit({"service.py": SERVICE, "user.py": user, "test_service.py": test})
    report = project.edit("service.py", "= 5", "= 6").report()
    assert report.targets == {"Service.LIMIT": "modified"}
    assert report.callers == {"service.py:8", "user.py:3"}
    assert report.priorities == {"test_service.py": "p0"}


def test_inheritance_links_overrides_and_calls_through_the_base(project):
    project.commit(
        {
            "base.py": """
                class Store:
                    def put(self): raise NotImplementedError
                    def fill(self): self.put()
                """,
            "disk.py": "from base import Store\nclass Disk(Store):\n    def put(self): return 1\n",
            "tape.py": "from base import Store\nclass Tape(Store):\n    def put(self): ...\nTape().put()\n",
        }
    )
    report = project.edit("disk.py", "return 1", "return 2").report()
    assert report.rows("direct", "ref", "relation") == {("base.py:3", "caller"), ("base.py:2", "override")}
    report = project.commit().edit("base.py", "def put(self)", "def put(self, key)").report()
    assert {("disk.py:3", "override", "high")} < report.rows("direct", "ref", "relation", "risk_level")


def test_unrelated_functions_of_one_name_stay_apart(project):
    files = {f"{name}.py": WORK for name in "ab"}
    files |= {f"use_{name}.py": f"from {name} import work\nwork(1)\n" for name in "ab"}
    files |= {f"test_{name}.py": f"import {name}\ndef test_it():\n    {name}.work(1)\n" for name in "ab"}
    files["local.py"] = "import a\ndef go(work):\n    return work(1)\n"
    report = project.commit(files).edit("a.py", "+ 1", "+ 2").report()
    assert (report.callers, report.tests) == ({"use_a.py:2"}, ["test_a.py"])


@pytest.mark.parametrize("renamed", [False, True])
def test_a_module_that_goes_while_still_imported_is_breaking(shop, renamed):
    shop.git(*(["mv", "src/shop/price.py", "src/shop/cost.py"] if renamed else ["rm", "-q", "src/shop/price.py"]))
    report = shop.report()
    assert report.targets["src/shop/price.py"] == "deleted"
    assert ("src/shop/cart.py:1", "importer", "high") in report.rows("direct", "ref", "relation", "risk_level")
    assert report.factors["breaking_change"] == 15
    assert set(report.tests) == {"tests/test_price.py", "tests/test_cli.py", "tests/test_label.py"}
    assert ("src/shop/cost.py" in report.changed) == renamed


def test_a_module_that_becomes_a_package_breaks_nothing(shop):
    text = (shop.root / "src/shop/price.py").read_text()
    report = shop.write({"src/shop/price.py": None, "src/shop/price/__init__.py": text}).report()
    assert "breaking_change" not in report.factors
    assert "tests/test_price.py" in report.tests


def test_a_deleted_function_shows_the_uses_that_remain(shop):
    report = shop.edit("src/shop/price.py", "def total", "def subtotal").report()
    assert report.targets == {"total": "deleted", "subtotal": "added"}
    assert ("src/shop/cart.py:4", "high") in report.rows("direct", "ref", "risk_level")
    assert [item["ref"] for item in report.plan["tests_to_add_or_update"]] == ["tests/test_price.py:4"]


def test_a_function_that_moves_and_is_imported_back_breaks_nothing(project):
    project.commit({"a.py": WORK, "user.py": "from a import work\nwork(1)\n"})
    report = project.write({"a.py": "from b import work\n", "b.py": WORK}).report()
    assert report.rows("exports", "compatibility") == {"non_breaking"}


def test_a_dropped_re_export_is_breaking(project):
    project.commit({"p/__init__.py": "from .a import work\n", "p/a.py": WORK, "user.py": "from p import work\n"})
    report = project.write({"p/__init__.py": ""}).report()
    assert report.rows("exports", "symbol", "compatibility") == {("work", "breaking")}
    assert report.direct("importer") == {"user.py:1"}


def test_an_import_from_elsewhere_changes_its_users(project):
    project.commit(
        {"a.py": WORK, "b.py": WORK, "user.py": "from a import work\ndef go():\n    work(1)\ndef no(): ...\n"}
    )
    assert project.edit("user.py", "from a", "from b").report().targets == {"go": "modified"}


def test_a_caller_in_a_file_that_does_not_parse_is_found_and_doubted(shop):
    shop.commit({"src/shop/draft.py": "from shop.price import total\n\ndef draft(:\n    return total([])\n"})
    report = shop.edit("src/shop/price.py", "sum(items)", "0").report()
    assert ("src/shop/draft.py:4", 0.5) in report.rows("direct", "ref", "confidence")
    assert "src/shop/draft.py:3: does not parse" in report.unknowns
    assert report.factors == {"unknowns_present": 10}


def test_syntax_newer_than_the_interpreter_is_read(project):
    project.commit({"a.py": WORK, "b.py": "from a import work\ntype N = int\ndef go[T](x: T):\n    return work(x)\n"})
    report = project.edit("a.py", "+ 1", "+ 2").report()
    assert (report.callers, report.unknowns) == ({"b.py:4"}, "")


def test_getattr_and_importlib_with_computed_names_are_unknowns(project):
    project.commit(
        {
            "plugins/__init__.py": "",
            "plugins/mail.py": WORK,
            "by_name.py": "from plugins import mail\ndef go(name):\n    return getattr(mail, name)(1)\n",
            "loader.py": "import importlib\ndef load(name):\n    return importlib.import_module(f'plugins.{name}')\n",
            "elsewhere.py": "import importlib\ndef load(name):\n    return importlib.import_module(f'themes.{name}')\n",
            "test_loader.py": "from loader import load\ndef test_it():\n    load('mail')\n",
        }
    )
    report = project.edit("plugins/mail.py", "+ 1", "+ 2").report()
    assert report.rows("direct", "ref", "confidence") == {("by_name.py:3", 0.4)}
    assert [line.partition(": ")[0] for line in report.unknowns.split("\n")] == ["by_name.py:3", "loader.py:3"]
    assert report.tests == ["test_loader.py"]


@pytest.mark.parametrize(
    ("loader", "call"),
    [
        ("plugins/__init__.py", "import_module(f'{__name__}.{name}')"),
        ("plugins/loader.py", "import_module(f'{__package__}.{name}')"),
        ("plugins/loader.py", "import_module('.' + name, __package__)"),
        ("loader.py", "import_module(f'.{name}', package='plugins')"),
        ("loader.py", "import_module(f'{plugins.__name__}.{name}')"),
    ],
)
def test_a_computed_import_within_a_package_loads_nothing_outside_it(project, loader, call):
    files = {"plugins/__init__.py": "", "plugins/mail.py": WORK, "script.py": WORK}
    project.commit({**files, loader: f"import plugins\nfrom importlib import *\ndef load(name):\n    {call}\n"})
    assert project.edit("script.py", "+ 1", "+ 2").report().unknowns == ""
    assert project.commit().edit("plugins/mail.py", "+ 1", "+ 2").report().unknowns.startswith(f"{loader}:4: ")


def test_fixtures_and_conftest_lead_to_tests(project):
    project.commit(
        {
            "service.py": SERVICE,
            "tests/conftest.py": """
                import pytest
                from service import Service

                @pytest.fixture(name="service")
                def make_service():
                    yield Service(1)

                @pytest.fixture
                def result(service):
                    return service.work()
                """,
            "tests/test_a.py": "def test_it():\n    assert True\n",
            "tests/test_b.py": "def test_it(result):\n    assert result\n",
            "tests/deep/test_c.py": "def test_it(service):\n    assert service.work()\n",
            "other/test_d.py": "def test_it(service):\n    assert service.work()\n",
        }
    )
    report = project.edit("service.py", "+ 1", "+ 2").report()
    assert report.priorities == {"tests/deep/test_c.py": "p0", "tests/test_b.py": "p0", "tests/test_a.py": "p2"}


def test_a_test_that_runs_the_program_in_another_process_is_picked(shop):
    test = "import subprocess\ndef test_it():\n    subprocess.run(['python', '-m', 'shop'])\n"
    shop.commit({"src/shop/__main__.py": "from .cli import main\nmain()\n", "tests/test_process.py": test})
    assert "tests/test_process.py" in shop.edit("src/shop/price.py", "sum(items)", "0").report().tests


def test_names_that_merely_contain_test_are_no_tests(project):
    user = "from a import work\ndef test_odd():\n    return work(1)\n"
    project.commit({"a.py": WORK, "src/latest/contest.py": user, "src/latest/tests.py": user})
    report = project.edit("a.py", "+ 1", "+ 2").report()
    assert (report.callers, report.tests) == ({"src/latest/contest.py:3", "src/latest/tests.py:3"}, [])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Before tax", "Check the password"),
        ("    # Before tax.", '    """Adds up."""'),
        ("(items)\n", "(\n items,\n)\n"),
    ],
)
def test_comments_docstrings_and_layout_are_no_change(shop, old, new):
    report = shop.edit("src/shop/price.py", old, new).report()
    assert (report.targets, report.score, report.level, report.tests) == ({}, 0, "low", [])
    assert report.changed == ["src/shop/price.py"]


def test_indentation_is_a_change(project):
    project.commit({"a.py": "def go(x):\n    if x:\n        a()\n        b()\n"})
    assert project.edit("a.py", "        b()", "    b()").report().targets == {"go": "modified"}


def test_a_nested_function_is_a_target_of_its_own(project):
    project.commit({"a.py": "def outer():\n    def inner():\n        return 1\n    return inner()\n"})
    report = project.edit("a.py", "return 1", "return 2").report()
    assert (report.targets, report.callers) == ({"outer.inner": "modified"}, {"a.py:4"})


@pytest.mark.parametrize(
    ("new", "compatibility"),
    [
        ("def f(a, b=1, c=2)", "non_breaking"),
        ("def f(a, b=2)", "non_breaking"),
        ("def f(a: int, b=1, *, c=None)", "non_breaking"),
        ("def f(a, b=1, *, c)", "breaking"),
        ("def f(a, c, b=1)", "breaking"),
        ("def f(a, b)", "breaking"),
        ("def f(a)", "breaking"),
        ("def f(x, b=1)", "breaking"),
        ("def f(a, *, b=1)", "breaking"),
        ("async def f(a, b=1)", "breaking"),
    ],
)
def test_signature_changes(project, new, compatibility):
    report = project.commit({"a.py": "def f(a, b=1): ...\n"}).edit("a.py", "def f(a, b=1)", new).report()
    assert report.rows("exports", "compatibility") == {compatibility}


def test_code_is_never_run(project):
    marker = project.root.parent / "ran"
    project.commit({"conftest.py": f"open({str(marker)!r}, 'w')\n", "setup.py": "import conftest\n"})
    assert project.edit("conftest.py", "'w'", "'a'").report().targets
    assert not marker.exists()
