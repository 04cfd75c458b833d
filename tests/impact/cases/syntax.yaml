- name: 'Python 3.12 and 3.14: type parameters, nested quotes and template strings'
  before:
    a.py: |
      type Pair[T] = tuple[T, T]
      class Box[T: int = int]:
          def get[U](self, d: dict[str, U]) -> str:
              return f"{d["a"]}" + str(t"{d}") + str(helper())
      def helper():
          return 1
    tests/test_a.py: "from a import Box\ndef test_a():\n    Box().get({})\n"
  change: {a.py: {replace: 'return 1', with: 'return 2'}}
  expect: {noFactor: unknowns_present, test: tests/test_a.py}
- name: 'Java 21: records, sealed types and patterns'
  before:
    src/main/java/a/S.java: |
      package a;
      public sealed interface S permits S.C {
        record C(int r) implements S {}
        static int f(S s) {
          var t = """
            x""";
          return switch (s) { case C(int r) when r > 0 -> 1; case C _ -> 0; };
        }
      }
    src/test/java/a/STest.java: "package a;\nclass STest { @Test void t() { S.f(null); } }\n"
  change: {src/main/java/a/S.java: {replace: '-> 1', with: '-> 2'}}
  expect: {noFactor: unknowns_present, test: src/test/java/a/STest.java}
- name: 'TypeScript 5: satisfies, using, accessors and import attributes'
  before:
    a.ts: |
      import data from "./d.json" with { type: "json" };
      export type * from "./t";
      type X = import("./t").T[];
      export class A<const T> { accessor n = 1; static { } }
      export async function f() {
        await using r = open();
        return { n: 1 } satisfies object;
      }
    t.ts: "export type T = 1;\n"
    d.json: '[1]'
    a.test.ts: "import { f } from './a';\ntest('f', () => f());\n"
  change: {a.ts: {replace: 'n: 1 }', with: 'n: 2 }'}}
  expect: {noFactor: unknowns_present, test: a.test.ts}
- name: 'Go 1.26: generic aliases, ranges over functions and new with a value'
  before:
    go.mod: "module example.com/s\n"
    a.go: |
      package s
      type Set[T comparable] = map[T]bool
      func F() *int {
      	for range 3 {
      	}
      	return new(1 + 1)
      }
    a_test.go: "package s\nfunc TestF(t *testing.T) { F() }\n"
  change: {a.go: {replace: 'range 3', with: 'range 4'}}
  expect: {noFactor: unknowns_present, test: a_test.go}
