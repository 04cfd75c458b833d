import pytest

from phasegate.impact import score
from phasegate.impact.request import WEIGHTS


def test_a_login_that_writes_a_session_and_has_one_untraceable_injection_scores_55(project):
    project.commit(
        {
            "views.py": """
                from flask import session

                def login(name):
                    users = container.resolve("users")
                    session["user"] = users.check(name)
                """,
            "test_views.py": "from views import login\ndef test_it():\n    login('a')\n",
        }
    )
    report = project.edit("views.py", "check(name)", "check(name.lower())").report()
    assert report.factors == {"security_critical_path": 25, "data_write": 20, "unknowns_present": 10}
    assert (report.score, report.level) == (55, "medium")


def test_doubt_multiplies_the_sum_and_100_caps_it():
    applied = score.factors({"data_write": [(0.5, "a"), (1, "b")], "security_critical_path": [(1, "c")]}, WEIGHTS)
    assert (score.total(applied, 0.5), score.total(applied, 0.49)) == (45, 54)
    assert score.total(score.factors({name: [(1, "a")] for name in WEIGHTS}, WEIGHTS), 0.9) == 100
    assert [score.level(points) for points in (39, 40, 69, 70)] == ["low", "medium", "medium", "high"]


def test_over_five_callers_are_a_large_fan_out(project):
    callers = "from a import _work\n" + "".join(f"def f{n}():\n    _work(); _work()\n" for n in range(5))
    project.commit(
        {"a.py": "def _work():\n    return 1\n", "b.py": callers, "test_a.py": "import a\ndef test_it(): ...\n"}
    )
    assert project.edit("a.py", "1", "2").report().factors == {}
    assert project.commit({"c.py": "import a\na._work()\n"}).edit("a.py", "2", "3").report().factors == {
        "fanout_large": 10
    }


def test_limits_are_kept_and_stated_but_bind_neither_the_tests_nor_the_score(project):
    chain = "def f0():\n    return 1\n" + "".join(f"def f{n + 1}():\n    f{n}()\n" for n in range(8))
    tests = {f"test_{n}.py": "from a import f8\ndef test_it():\n    f8()\n" for n in range(4)}
    project.commit({"a.py": chain, **tests}).edit("a.py", "f0():", "f0(x):")
    wide, narrow = project.report(max_depth=8), project.report(max_depth=2, max_items=1)
    assert (wide.rows("transitive", "depth"), narrow.rows("transitive", "depth")) == (set(range(2, 9)), {2})
    notes = " ".join(narrow.body["meta"]["confidence"]["notes"])
    assert "beyond depth 2" in notes
    assert "tests_to_run: 1 of 4 shown" in notes
    assert (wide.body["meta"]["confidence"]["notes"], len(narrow.priorities)) == ([], 1)
    assert (narrow.tests, narrow.score) == (wide.tests, wide.score) == (list(tests), 30)
    assert sum(wide.body["risk_assessment"]["matrix"].values()) == sum(map(len, wide.impacts.values()))


@pytest.mark.parametrize(
    ("path", "more", "user", "points"),
    [
        ("a.py", "", "", 5),
        ("a.py", "", "from a import MOST", 15),
        ("a.py", "", "import a; print(a.MOST)", 15),
        ("a.py", "__all__ = ['MOST']", "", 15),
        ("a/__init__.py", "", "", 15),
    ],
)
def test_a_removed_constant_counts_in_full_if_it_was_used_or_offered(project, path, more, user, points):
    project.commit({path: f"MOST = 1\nOTHER = 2\n{more}\n", "b.py": user + "\n"})
    report = project.edit(path, "MOST = 1\n", "").report()
    assert (report.rows("exports", "compatibility"), report.factors["breaking_change"]) == ({"breaking"}, points)


@pytest.mark.parametrize(
    ("users", "radius"),
    [([], "local"), (["core/b.py"], "module"), (["cli/b.py"], "module"), (["cli/b.py", "web/b.py"], "service")],
)
def test_the_blast_radius_grows_with_the_folders_of_the_users(project, users, radius):
    project.commit(
        {"core/a.py": "def work():\n    return 1\n", **dict.fromkeys(users, "from core.a import work\nwork()\n")}
    )
    assert project.edit("core/a.py", "1", "2").report().body["change_overview"]["blast_radius_hint"] == radius


CHAINS = {
    "a.py": (
        "class C0:\n    def f(self):\n        return 'old'\n",
        "class C{1}(C{0}): ...\n",
        "def g(): C1200().f()\n",
    ),
    "a.js": (
        "class C0 { f() { return 'old' } }\n",
        "class C{1} extends C{0} {{}}\n",
        "function g() { new C1200().f() }\n",
    ),
    "A.java": (
        'class C0 { String f() { return "old"; } }\n',
        "class C{1} extends C{0} {{}}\n",
        "class G { void g() { new C1200().f(); } }\n",
    ),
}


@pytest.mark.parametrize("path", CHAINS)
def test_a_call_is_followed_up_a_chain_of_1200_subclasses(project, path):
    first, link, caller = CHAINS[path]
    text = first + "".join(link.format(n, n + 1) for n in range(1200)) + caller
    report = project.commit({path: text}).edit(path, "old", "new").report()
    assert report.rows("direct", "ref", "confidence") == {(f"{path}:{len(text.splitlines())}", 0.9)}
