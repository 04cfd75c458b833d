- name: 'Python: a rename with its callers updated'
  before: &same1
    lib/__init__.py: ''
    lib/a.py: |
      def old():
          return 1
    lib/b.py: |
      from lib.a import old

      def use():
          return old()
  change:
    lib/a.py: {replace: old, with: new}
    lib/b.py: |
      from lib.a import new

      def use():
          return new()
  expect:
    hazard: null
    level: [low]
    noFactor: breaking_change

- name: 'Python: a rename with a caller left behind'
  before: *same1
  change:
    lib/a.py: {replace: old, with: new}
  expect: {factor: breaking_change}

- name: 'Python: a rename in a published package'
  before:
    pyproject.toml: |
      [project]
      name = "lib"
    lib/__init__.py: ''
    lib/a.py: |
      def old():
          return 1
    lib/b.py: |
      from lib.a import old

      def use():
          return old()
  change:
    lib/a.py: {replace: old, with: new}
    lib/b.py: |
      from lib.a import new

      def use():
          return new()
  expect: {factor: breaking_change}

- name: 'JavaScript: an unused export goes from an application'
  before:
    package.json: |
      {"private": true}
    a.js: |
      export function one() {}
      export function two() {}
  change:
    a.js:
      replace: |
        export function two() {}
      with: ''
  expect:
    hazard: null
    level: [low]
    noFactor: breaking_change

- name: 'JavaScript: an unused export goes from a published package'
  before:
    package.json: |
      {"name": "a", "main": "a.js"}
    a.js: |
      export function one() {}
      export function two() {}
  change:
    a.js:
      replace: |
        export function two() {}
      with: ''
  expect: {factor: breaking_change}

- name: 'Java: a rename with its callers updated'
  before:
    A.java: |
      public class A {
        public static int old() { return 1; }
      }
    B.java: |
      class B {
        int use() { return A.old(); }
      }
  change:
    A.java: {replace: old, with: fresh}
    B.java: {replace: old, with: fresh}
  expect:
    hazard: null
    level: [low]
    noFactor: breaking_change
- name: 'Java: a class moves to another package'
  before: {pom.xml: '<project><parent><artifactId>spring-boot-starter-parent</artifactId></parent></project>', src/main/java/a/Auth.java: "package a;\npublic class Auth { public static boolean isAdmin(User u) { return u.role == 1; } }\n", src/main/java/a/B.java: "package a;\nclass B { boolean f(User u) { return Auth.isAdmin(u); } }\n"}
  change: {src/main/java/a/Auth.java: null, src/main/java/a/sec/Auth.java: "package a.sec;\npublic class Auth { public static boolean isAdmin(User u) { return u.role == 1; } }\n", src/main/java/a/B.java: {replace: "class B", with: "import a.sec.Auth;\nclass B"}}
  expect: {level: [low], noFactor: breaking_change}
