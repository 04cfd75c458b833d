import pytest

CORE = "export function work(x: number) {\n  return x + 1;\n}\nexport default work;\n"
TSCONFIG = '{ // Comments are allowed.\n"extends": "./base", "compilerOptions": {},}'
BASE = '{"compilerOptions": {"baseUrl": ".", "paths": {"@lib/*": ["src/lib/*"]}}}'


@pytest.mark.parametrize(
    "user",
    [
        "import { work } from './lib/core.js';\nwork(1);",
        "import { work as w } from '@lib/core';\nw(1);",
        "import anyName from 'src/lib/core';\nanyName(1);",
        "import * as core from './lib/core';\ncore.work(1);",
        "import { renamed } from './lib';\nrenamed(1);",
        "import { work } from './lib/index.js';\n[1].map((x) => work(x));",
        "import { all } from './lib';\nall.work(1);",
        "import { work } from 'mine';\nwork(1);",
        "async function go() { const { work } = await import('./lib/core.js');\nwork(1); }",
        "async function go() { const m = await import('./lib/core.js');\nm.work(1); }",
        "import('./lib/core.js')\n.then((m) => m.work(1));",
        "const { work: w } = require('./lib/core');\nw(1);",
        "const core = require('./lib/core');\nexports.go = () => core.work(1);",
        "import { work } from './lib/core';\nlet a: import('./lib/core.js').T[] = [work(1)];",
        "import { work } from './lib/core';\nclass A { @work(1) go() {} }",
    ],
)
def test_a_call_is_found_however_the_function_is_imported(project, user):
    index = "export { work as renamed } from './core';\nexport * from './core';\nexport * as all from './core';\n"
    package = '{"name": "mine", "main": "dist/lib/index.js"}'
    project.commit({"tsconfig.json": TSCONFIG, "base.json": BASE, "package.json": package, "src/user.ts": user})
    project.commit({"src/lib/core.ts": CORE, "src/lib/index.ts": index})
    report = project.edit("src/lib/core.ts", "+ 1", "+ 2").report()
    assert (report.targets, report.callers, report.unknowns) == ({"work": "modified"}, {"src/user.ts:2"}, "")


@pytest.mark.parametrize(
    ("module", "user"),
    [
        ("function work() { return 1 }\nmodule.exports = { work };", "require('./core').work()"),
        ("module.exports = { work() { return 1 } };", "const c = require('./core'); c.work()"),
        ("exports.work = () => { return 1 };", "const { work } = require('./core'); work()"),
        ("module.exports = function work() { return 1 };", "const w = require('./core'); w()"),
        ("export default function () { return 1 }", "import w from './core'; w()"),
        ("export const api = { work: () => { return 1 } };", "import { api } from './core'; api.work()"),
        ("export const Box = () => { return 1 };", "import { Box } from './core'; const a = <Box />"),
        ("export default class S { work() { return 1 } }", "import S from './core'; new S(db).work()"),
        ("class S { constructor() { return 1 } }\nmodule.exports = S", "const S = require('./core'); new S()"),
    ],
)
def test_each_style_of_export(project, module, user):
    project.commit({"core.js": module, "user.js": user, "other.js": "function work() {}\nwork();\n"})
    assert project.edit("core.js", "return 1", "return 2").report().callers == {"user.js:1"}


def test_classes_interfaces_and_tests(project):
    project.commit(
        {
            "src/store.ts": "export interface Store {\n  put(key: string): void;\n}\n",
            "src/disk.ts": """
                import { Store } from './store';
                export class Disk implements Store {
                  put(key: string): void { return; }
                }
                """,
            "src/job.ts": """
                import type { Store } from './store';
                export class Job {
                  constructor(private readonly store: Store) {}
                  run() { this.store.put('a'); }
                }
                """,
            "src/disk.test.ts": "import { Disk } from './disk';\nit('puts', () => { new Disk().put('a'); });\n",
            "src/job.test.ts": "import { Job } from './job';\nit('runs', () => {});\n",
        }
    )
    report = project.edit("src/disk.ts", "return;", "key.trim();").report()
    assert report.rows("direct", "ref", "relation") == {("src/job.ts:4", "caller"), ("src/store.ts:2", "implements")}
    assert report.priorities == {"src/disk.test.ts": "p0"}


@pytest.mark.parametrize(
    ("old", "new", "compatibility"),
    [
        ("id: string", "id: string; age?: number", "non_breaking"),
        ("id: string", "id: string; age: number", "breaking"),
        ("id: string", "id: number", "breaking"),
        ("id: string", "", "breaking"),
        ("(a: User)", "(b: User, c = 1)", "non_breaking"),
        ("(a: User)", "(a: User, c: number)", "breaking"),
        ("export const", "const", "breaking"),
    ],
)
def test_public_types_and_signatures(project, old, new, compatibility):
    project.commit({"a.ts": "export interface User { id: string }\nexport const f = (a: User) => 1;\n"})
    assert project.edit("a.ts", old, new).report().rows("exports", "compatibility") == {compatibility}


def test_comments_quotes_and_semicolons_are_no_change(project):
    project.commit({"a.js": "export function f(a) {\n  return g('a', [1]);\n}\n"})
    report = project.write({"a.js": '/** Doc. */\nexport function f(a) { return g("a", [1,]) } // Yes.\n'}).report()
    assert report.targets == {}


def test_a_deleted_module_and_one_that_only_changes_its_suffix(project):
    project.commit({"a.js": "export const f = () => 1;\n", "b.js": "import { f } from './a.js';\nf();\n"})
    project.git("mv", "a.js", "a.ts")
    assert "breaking_change" not in project.report().factors
    report = project.write({"a.ts": None}).report()
    assert (report.direct("importer"), report.factors["breaking_change"]) == ({"b.js:1"}, 15)


def test_a_caller_in_a_file_that_does_not_parse(project):
    project.commit({"core.ts": CORE, "user.ts": "import { work } from './core';\nfunction go( {{ ) \n  work(1);\n"})
    report = project.edit("core.ts", "+ 1", "+ 2").report()
    assert report.callers == {"user.ts:3"}
    assert "user.ts:2: does not parse" in report.unknowns


QUEUE = """
    function Queue() {
      function reset() { return 0 }
      this.size = reset()
    }
    Queue.prototype.add = function () {
      return 1
    }
    Queue.prototype.fill = function () { this.add() }
    Queue.of = () => 3
    module.exports = Queue
    """
QUEUE_USERS = {
    "queue.js": QUEUE,
    "user.js": "const Queue = require('./queue')\nnew Queue().add()\nQueue.of()\n",
    "a.test.js": "require('./queue')\n",
    "z.test.js": "const Queue = require('./queue')\ntest('fills', () => new Queue().fill())\n",
}


@pytest.mark.parametrize(
    ("old", "new", "targets", "callers"),
    [
        ("return 1", "return 2", {"Queue.add": "modified"}, {"queue.js:8", "user.js:2"}),
        ("=> 3", "=> 4", {"Queue.of": "modified"}, {"user.js:3"}),
        ("Queue.of = () => 3\n", "", {"Queue.of": "deleted"}, {"user.js:3"}),
        ("return 0", "return 5", {"Queue.reset": "modified"}, {"queue.js:3"}),
        ("this.size", "this.length", {"Queue": "modified"}, {"user.js:2"}),
    ],
)
def test_a_function_that_is_given_methods_is_a_class(project, old, new, targets, callers):
    report = project.commit(QUEUE_USERS).edit("queue.js", old, new).report()
    assert (report.targets, report.callers) == (targets, callers)


def test_tests_reach_a_prototype_method_through_this(project):
    report = project.commit(QUEUE_USERS).edit("queue.js", "return 1", "return 2").report()
    assert report.priorities == {"z.test.js": "p0", "a.test.js": "p2"}
