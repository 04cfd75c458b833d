import pytest

GO = {
    "go.mod": "module example.com/shop\n\nrequire github.com/lib/pq v1.9.0\n",
    "store/disk.go": "package store\n\ntype Disk struct{}\n\nfunc New() *Disk { return &Disk{} }\n",
    "store/put.go": """
        package store

        func (d *Disk) Put(key string) error {
            return check(key)
        }
        """,
    "store/check.go": "package store\n\nfunc check(key string) error {\n\treturn nil\n}\n",
    "store/put_test.go": 'package store\n\nimport "testing"\n\nfunc TestPut(t *testing.T) { New().Put("a") }\n',
    "api/api.go": """
        package api

        import s "example.com/shop/store"

        type Putter interface{ Put(key string) error }

        func Direct() { d := s.New(); d.Put("a") }
        func Indirect(p Putter) { p.Put("a") }
        """,
    "other/other.go": "package other\n\nfunc check() {}\nfunc Go() { check() }\n",
    "other/other_test.go": "package other\n\nfunc TestGo() { Go() }\n",
}
MAIN, TEST = "src/main/java/shop", "src/test/java/shop"
JAVA = {
    f"{MAIN}/Store.java": "package shop;\npublic interface Store {\n  void put(String key);\n}\n",
    f"{MAIN}/Disk.java": """
        package shop;
        public class Disk implements Store {
          public Disk() { check("new"); }
          @Override
          public void put(String key) { check(key); }
          public static int check(String key) { return 1; }
        }
        """,
    f"{MAIN}/web/Api.java": """
        package shop.web;
        import shop.Store;
        import static shop.Disk.check;
        public class Api {
          private Store store;
          void save() { store.put("a"); }
          void verify() { check("a"); }
          void direct() { new shop.Disk().put("a"); }
        }
        """,
    f"{MAIN}/web/Other.java": "package shop.web;\nclass Other {\n  int check() { return check(); }\n}\n",
    f"{TEST}/DiskTest.java": 'package shop;\nclass DiskTest {\n  @Test void puts() { new Disk().put("a"); }\n}\n',
}


def test_go_functions_are_seen_across_the_files_of_their_package(project):
    report = project.commit(GO).edit("store/check.go", "nil", "err").report()
    assert (report.targets, report.callers) == ({"check": "modified"}, {"store/put.go:4"})
    assert report.priorities == {"store/put_test.go": "p0"}


def test_go_methods_are_called_directly_and_through_interfaces(project):
    report = project.commit(GO).edit("store/put.go", "key string", "key string, ttl int").report()
    assert report.rows("exports", "symbol", "compatibility") == {("Disk.Put", "breaking")}
    assert (report.callers, report.direct("implements")) == ({"api/api.go:7", "api/api.go:8"}, {"api/api.go:5"})


def test_a_go_file_that_is_renamed_in_its_package_breaks_nothing(project):
    project.commit(GO).git("mv", "store/put.go", "store/write.go")
    assert "breaking_change" not in project.report().factors


def test_a_deleted_go_file_shows_the_uses_that_remain(project):
    report = project.commit(GO).write({"store/check.go": None}).report()
    assert report.rows("direct", "ref", "risk_level") == {("store/put.go:4", "high")}


def test_java_calls_by_static_import_and_without_a_receiver(project):
    report = project.commit(JAVA).edit(f"{MAIN}/Disk.java", "return 1", "return 2").report()
    assert report.callers == {f"{MAIN}/Disk.java:3", f"{MAIN}/Disk.java:5", f"{MAIN}/web/Api.java:7"}
    assert report.priorities == {f"{TEST}/DiskTest.java": "p0"}


def test_java_calls_through_an_interface(project):
    report = project.commit(JAVA).edit(f"{MAIN}/Disk.java", "{ check(key); }", "{ }").report()
    assert report.callers == {f"{MAIN}/web/Api.java:6", f"{MAIN}/web/Api.java:8"}
    assert report.direct("implements") == {f"{MAIN}/Store.java:3"}


@pytest.mark.parametrize(
    ("new", "compatibility"),
    [
        ("int check(int key) {", "breaking"),
        ("long check(String key) {", "breaking"),
        ("int check(String name) {", "non_breaking"),
        ("int check(String a, int b) { return 0; }\n public static int check(String key) {", "non_breaking"),
    ],
)
def test_java_signatures_and_overloads(project, new, compatibility):
    report = project.commit(JAVA).edit(f"{MAIN}/Disk.java", "int check(String key) {", new).report()
    assert report.rows("exports", "symbol", "compatibility") == {("Disk.check", compatibility)}


def test_a_new_package_name_is_a_change(project):
    project.commit({"a/a.go": "package a\n", "a/A.java": "package a;\nclass A {}\n"})
    report = project.edit("a/a.go", "package a", "package b").edit("a/A.java", "package a", "package b").report()
    assert report.targets == {"a/a.go": "modified", "a/A.java": "modified"}
