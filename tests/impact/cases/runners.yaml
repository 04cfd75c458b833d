- name: 'pytest: names and folders in pyproject.toml'
  before:
    a.py: |
      def f():
          return 1
    pyproject.toml: |
      [tool.pytest.ini_options]
      python_files = ["check_*.py"]
      python_functions = "should_*"
      testpaths = ["qa"]
    qa/check_a.py: |
      from a import f
      def should_work():
          f()
    demo/check_b.py: |
      from a import f
      def should_work():
          f()
  change:
    a.py: {replace: '1', with: '2'}
  expect:
    tests: [qa/check_a.py]

- name: 'pytest: a nested project with a plugin'
  before:
    svc/a.py: |
      def f():
          return 1
    svc/setup.cfg: |
      [tool:pytest]
      python_files =
        *_spec.py
      addopts = -p boot
    svc/boot.py: |
      import a
    svc/b_spec.py: |
      def test_it(): ...
  change:
    svc/a.py: {replace: '1', with: '2'}
  expect:
    tests: [svc/b_spec.py]

- name: 'pytest: a snapshot'
  before: &same1
    tests/test_a.py: |
      def test_it(snapshot): ...
    tests/test_b.py: |
      def test_it():
          open(HERE / 'data' / 'b.csv')
    tests/__snapshots__/test_a.ambr: |
      1
    tests/data/b.csv: |
      1
  change:
    tests/__snapshots__/test_a.ambr: {replace: '1', with: '2'}
  expect:
    tests: [tests/test_a.py]

- name: 'pytest: a data file'
  before: *same1
  change:
    tests/data/b.csv: {replace: '1', with: '2'}
  expect: {firstTest: tests/test_b.py}

- name: 'Jest: testMatch and a mapped name'
  before:
    src/a.js: |
      export function f() { return 1; }
    jest.config.js: |
      module.exports = {
        testMatch: ['<rootDir>/checks/**/*.check.[jt]s?(x)'],
        moduleNameMapper: { '^#app/(.*)$': '<rootDir>/src/$1' },
      };
    checks/a.check.js: |
      import { f } from '#app/a';
      suiteOf(f);
  change:
    src/a.js: {replace: '1', with: '2'}
  expect:
    tests: [checks/a.check.js]

- name: 'Jest: testRegex'
  before:
    src/a.js: |
      export function f() { return 1; }
    package.json: |
      {"jest": {"testRegex": "\\.it\\.js$"}}
    src/a.it.js: |
      import { f } from './a';
  change:
    src/a.js: {replace: '1', with: '2'}
  expect:
    tests: [src/a.it.js]

- name: 'Vitest: include, an alias and a set-up file'
  before:
    src/a.js: |
      export function f() { return 1; }
    vitest.config.ts: |
      export default {
        resolve: { alias: { lib: path.resolve(__dirname, './src') } },
        test: { include: ['qa/*.{js,ts}'], setupFiles: './boot.ts' },
      };
    boot.ts: |
      import 'lib/a';
    qa/one.ts: |
      it('works', () => {});
  change:
    src/a.js: {replace: '1', with: '2'}
  expect:
    tests: [qa/one.ts]

- name: 'Mocha: spec'
  before:
    src/a.js: |
      export function f() { return 1; }
    .mocharc.yml: |
      spec: qa/**/*.js
    qa/one.js: |
      require('../src/a');
  change:
    src/a.js: {replace: '1', with: '2'}
  expect:
    tests: [qa/one.js]

- name: 'Node: the test script'
  before:
    src/a.js: |
      export function f() { return 1; }
    package.json: |
      {"scripts": {"test": "node --test qa/"}}
    qa/one.js: |
      import test from 'node:test';
      import '../src/a.js';
  change:
    src/a.js: {replace: '1', with: '2'}
  expect:
    tests: [qa/one.js]

- name: 'Svelte: a component within a component'
  before:
    src/a.js: |
      export function f() { return 1; }
    src/In.svelte: |
      <script lang="ts">
        import { f } from './a';
      </script>
      {f()}
    src/Out.svelte: |
      <script>import In from './In.svelte';</script>
      <In />
    out.test.js: |
      import Out from './src/Out.svelte';
  change:
    src/a.js: {replace: '1', with: '2'}
  expect:
    tests: [out.test.js]

- name: 'Vue: only the markup changes'
  before: &same2
    A.vue: |
      <template><b>one</b></template>
      <style>b {}</style>
    a.test.js: |
      import A from './A.vue';
      import 'axios';
      test('a', () => mount(A));
    b.test.js: |
      test('b', () => {});
    __snapshots__/b.test.js.snap: |
      1
    __mocks__/axios.js: |
      export function f() { return 1; }
  change:
    A.vue: {replace: one, with: two}
  expect:
    tests: [a.test.js]

- name: 'Jest: a snapshot'
  before: *same2
  change:
    __snapshots__/b.test.js.snap: {replace: '1', with: '2'}
  expect:
    tests: [b.test.js]

- name: 'Jest: the mock of a package'
  before: *same2
  change:
    __mocks__/axios.js: {replace: '1', with: '2'}
  expect:
    tests: [a.test.js]

- name: 'Go: an embedded file'
  before:
    go.mod: |
      module m
    a/a.go: |
      package a

      //go:embed words/*
      var words embed.FS
    a/words/en/all.txt: |
      1
    a/a_test.go: |
      package a
  change:
    a/words/en/all.txt: {replace: '1', with: '2'}
  expect:
    tests: [a/a_test.go]
- name: 'Maven: Surefire includes other names'
  before:
    pom.xml: '<project><includes><include>**/*Check.java</include></includes></project>'
    src/main/java/a/A.java: "package a;\npublic class A { static int f() { return 1; } }\n"
    src/test/java/a/ACheck.java: "package a;\nclass ACheck { @Test void t() { A.f(); } }\n"
  change: {src/main/java/a/A.java: {replace: '1', with: '2'}}
  expect: {test: src/test/java/a/ACheck.java}
- name: 'Go: test data'
  before:
    go.mod: "module example.com/s\n"
    p/a_test.go: "package p\nfunc TestF(t *testing.T) { filepath.Glob(\"testdata/*.golden\") }\n"
    p/testdata/x.golden: '1'
  change: {p/testdata/x.golden: '2'}
  expect: {test: p/a_test.go}
- name: 'Django: a fixture'
  before:
    manage.py: ''
    shop/__init__.py: ''
    shop/fixtures/books.json: '[{"pk": 1}]'
    shop/tests.py: "from django.test import TestCase\nclass T(TestCase):\n    fixtures = ['books']\n    def test_a(self): ...\n"
  change: {shop/fixtures/books.json: '[{"pk": 2}]'}
  expect: {test: shop/tests.py}
- name: 'pytest: its settings change'
  before:
    pytest.ini: "[pytest]\naddopts = -q\n"
    tests/test_a.py: "def test_a(): ...\n"
  change: {pytest.ini: "[pytest]\naddopts = -W error\n"}
  expect: {test: tests/test_a.py}
- name: 'Java: a resource of the tests'
  before:
    src/test/resources/data.sql: "insert into a values (1);\n"
    src/test/java/a/ATest.java: "package a;\nclass ATest { @Test void t() { } }\n"
  change: {src/test/resources/data.sql: "delete from a;\n"}
  expect: {test: src/test/java/a/ATest.java, level: [low]}
- name: 'unittest: a pattern in tox.ini'
  before: {tox.ini: "[testenv]\ncommands = python -m unittest discover -s checks -p 'check_*.py'\n", lib.py: "def f():\n    return 1\n", checks/check_lib.py: "import unittest\nfrom lib import f\nclass T(unittest.TestCase):\n    def test_f(self):\n        f()\n"}
  change: {lib.py: {replace: '1', with: '2'}}
  expect: {test: checks/check_lib.py}
- name: 'pytest: python_files in setup.cfg, and classes by another name'
  before: {setup.cfg: "[tool:pytest]\npython_files = *_spec.py\npython_classes = Describe\npython_functions = it_*\n", lib.py: "def f():\n    return 1\n", spec/lib_spec.py: "from lib import f\nclass DescribeF:\n    def it_works(self):\n        f()\n"}
  change: {lib.py: {replace: '1', with: '2'}}
  expect: {tests: [spec/lib_spec.py]}
- name: 'pytest: a test class that only inherits, in a file by another name'
  before: {pytest.ini: "[pytest]\npython_files = *.py\ntestpaths = t\n", lib.py: "def f():\n    return 1\n", t/base.py: "import unittest\nfrom lib import f\nclass LibTests(unittest.TestCase):\n    def test_f(self):\n        f()\n", t/more.py: "from base import LibTests\nclass More(LibTests):\n    n = 2\n"}
  change: {lib.py: {replace: '1', with: '2'}}
  expect: {tests: [t/base.py, t/more.py]}
- name: 'pytest: a mock by its dotted name'
  before: {pkg/__init__.py: '', pkg/a.py: "def f():\n    return 1\n", tests/test_a.py: "from unittest import mock\n@mock.patch('pkg.a.f')\ndef test_a(f): ...\n", tests/test_b.py: "def test_b(): ...\n"}
  change: {pkg/a.py: {replace: 'def f', with: 'def g'}}
  expect: {tests: [tests/test_a.py]}
- name: 'pytest: data files found by a pattern'
  before: {tests/test_a.py: "from pathlib import Path\nCASES = (Path(__file__).parent / 'cases').glob('*.yaml')\ndef test_a(): ...\n", tests/cases/one.yaml: "a: 1\n", tests/test_b.py: "def test_b(): ...\n"}
  change: {tests/cases/two.yaml: "a: 2\n"}
  expect: {firstTest: tests/test_a.py}
- name: 'pytest: a data file that a fixture reads'
  before: {tests/conftest.py: "import pytest\n@pytest.fixture\ndef rows():\n    return open('tests/data/rows.csv').read()\n", tests/data/rows.csv: "a\n", tests/test_z.py: "def test_z(rows): ...\n", tests/test_b.py: "def test_b(): ...\n"}
  change: {tests/data/rows.csv: "b\n"}
  expect: {firstTest: tests/test_z.py}
- name: 'Python: package data that the code reads'
  before: {pkg/__init__.py: '', pkg/words.txt: "a\n", pkg/a.py: "from importlib.resources import files\ndef f():\n    return files('pkg').joinpath('words.txt').read_text()\n", tests/test_a.py: "from pkg.a import f\ndef test_a(): f()\n"}
  change: {pkg/words.txt: "b\n"}
  expect: {test: tests/test_a.py}
- name: 'Jest: the real module behind a mock'
  before: {package.json: '{"jest": {}}', src/a.js: "export const f = () => 1;\n", t/a.test.js: "const real = jest.requireActual('../src/a');\ntest('a', () => real.f());\n"}
  change: {src/a.js: {replace: '1', with: '2'}}
  expect: {test: t/a.test.js}
- name: 'Jest: a fixture that is read, not imported'
  before: {package.json: '{"jest": {}}', t/fixtures/in.html: "<p>a</p>", t/a.test.js: "test('a', () => fs.readFileSync(path.join(__dirname, 'fixtures', 'in.html')));\n"}
  change: {t/fixtures/in.html: "<p>b</p>"}
  expect: {test: t/a.test.js}
- name: 'Jest: a style sheet that a component imports'
  before: {package.json: '{"jest": {}}', src/a.module.css: ".a {}", src/A.tsx: "import s from './a.module.css';\nexport const A = () => <p className={s.a}/>;\n", src/A.test.tsx: "import { A } from './A';\ntest('a', () => A());\n"}
  change: {src/a.module.css: ".b {}"}
  expect: {test: src/A.test.tsx}
- name: 'Jasmine: its own settings'
  before: {package.json: '{"scripts": {"test": "jasmine"}}', spec/support/jasmine.json: '{"spec_dir": "checks", "spec_files": ["**/*Check.js"]}', a.js: "exports.f = () => 1;\n", checks/aCheck.js: "const { f } = require('../a');\ndescribe('f', () => { it('x', () => f()); });\n"}
  change: {a.js: {replace: '1', with: '2'}}
  expect: {test: checks/aCheck.js}
- name: 'Node: a subpath import of the package'
  before: {package.json: '{"imports": {"#lib/*": "./lib/*.js"}}', lib/a.js: "export const f = () => 1;\n", test/a.test.js: "import { f } from '#lib/a';\ntest('a', () => f());\n"}
  change: {lib/a.js: {replace: '1', with: '2'}}
  expect: {test: test/a.test.js}
- name: 'SvelteKit: $lib'
  before: {package.json: '{}', svelte.config.js: 'export default {};', src/lib/a.ts: "export const f = () => 1;\n", src/a.test.ts: "import { f } from '$lib/a';\ntest('a', () => f());\n"}
  change: {src/lib/a.ts: {replace: '1', with: '2'}}
  expect: {test: src/a.test.ts}
- name: 'Vitest: modules found by a pattern'
  before: {package.json: '{}', src/plugins/a.ts: "export const f = () => 1;\n", src/all.ts: "export const all = import.meta.glob('./plugins/*.ts', { eager: true });\n", src/all.test.ts: "import { all } from './all';\ntest('a', () => all);\n"}
  change: {src/plugins/a.ts: {replace: '1', with: '2'}}
  expect: {test: src/all.test.ts}
- name: 'Go: a package that is imported for its init alone'
  before: {go.mod: "module e.com/s\n", d/d.go: "package d\nfunc init() { register(1) }\n", u/u_test.go: "package u_test\nimport _ \"e.com/s/d\"\nfunc TestU(t *testing.T) {}\n"}
  change: {d/d.go: {replace: '1', with: '2'}}
  expect: {test: u/u_test.go}
- name: 'Go: a dependency gets another version'
  before: {go.mod: "module e.com/s\nrequire github.com/a/b v1.0.0\n", d/d.go: "package d\nimport \"github.com/a/b\"\nfunc F() { b.G() }\n", d/d_test.go: "package d\nfunc TestF(t *testing.T) { F() }\n"}
  change: {go.mod: {replace: 'v1.0.0', with: 'v1.1.0'}}
  expect: {test: d/d_test.go}
- name: 'Spring: a test that starts the whole application'
  before: {src/main/java/a/App.java: "package a;\n@SpringBootApplication\nclass App { }\n", src/main/java/a/svc/Boot.java: "package a.svc;\n@Component\npublic class Boot { @PostConstruct void start() { run(1); } }\n", src/test/java/a/AppTests.java: "package a;\n@SpringBootTest\nclass AppTests { @Test void contextLoads() { } }\n"}
  change: {src/main/java/a/svc/Boot.java: {replace: '1', with: '2'}}
  expect: {test: src/test/java/a/AppTests.java}
- name: 'Spring: a migration is run by a test that starts the application'
  before: {pom.xml: '<project/>', src/test/java/a/AppTests.java: "package a;\n@SpringBootTest\nclass AppTests { @Test void contextLoads() { } }\n"}
  change: {src/main/resources/db/migration/V2__x.sql: 'CREATE TABLE t (id int);'}
  expect: {test: src/test/java/a/AppTests.java}
