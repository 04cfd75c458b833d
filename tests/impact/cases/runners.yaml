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
