"""Data, external services, configuration, run-time quality, security and observability, in changed code."""

import pytest

IMPORTS = {
    "py": "import boto3, logging, os, redis, requests, subprocess, time\nfrom flask import session\n",
    "ts": "import axios from 'axios';\nimport fs from 'fs';\n",
    "go": 'package a\nimport ("net/http"; "os")\n',
    "java": "import java.util.List;\nclass A {\n",
}
FUNCTIONS = {
    "py": "async def job(db, user, items):\n    {}\n",
    "ts": "export async function job(db, user, items) {{\n  {}\n}}\n",
    "go": "func job(db *DB, user string) {{\n  {}\n}}\n",
    "java": "void job(Db db, String user) {{\n  {};\n}} }}\n",
}


@pytest.fixture
def change(project):
    """Reports on a function whose body, on line 4, becomes `new`."""

    def report(new, old="nothing()", suffix="py"):
        project.commit({f"a.{suffix}": IMPORTS[suffix] + FUNCTIONS[suffix].format(old)})
        return project.write({f"a.{suffix}": IMPORTS[suffix] + FUNCTIONS[suffix].format(new)}).report()

    return report


@pytest.mark.parametrize(
    ("suffix", "code", "expected"),
    [
        ("py", "db.execute('SELECT a FROM users WHERE id = %s', [user])", {("sql", "users", "read")}),
        ("py", "db.execute('insert into a select * from b')", {("sql", "a", "write"), ("sql", "b", "read")}),
        ("py", "db.execute('INSERT INTO a VALUES (?) ON CONFLICT DO NOTHING')", {("sql", "a", "upsert")}),
        ("py", "query = 'DELETE FROM `a` WHERE x = 1'", {("sql", "a", "delete")}),
        ("py", "Order.objects.filter(id=1).update(paid=True)", {("orm", "Order", "write"), ("orm", "Order", "read")}),
        ("py", "db.session.add(Order(id=1))", {("orm", "Order", "write")}),
        ("py", "r = redis.Redis(); r.setex('cart', 5, 1)", {("redis", "cart", "write")}),
        ("py", "db.delete_item(TableName='runs', Key={})", {("dynamodb", "runs", "delete")}),
        ("py", "open('out.txt', 'w')", {("file", "out.txt", "write")}),
        ("py", "print('Select a file from disk'); items.update({}); items.get('a'); items.add(1)", set()),
        ("py", "for i in items: items[i] = user[i]; items.get_item(i)", set()),
        ("py", "t = 'a'; db.execute(f'SELECT * FROM {t}')", {("sql", "(computed)", "read")}),
        ("py", "redis_names = {}; redis_names.get('a')", set()),
        ("py", "WORD.findall(user); Patterns.finditer(user); Shapes.findtext(user)", set()),
        ("ts", "await User.findAll();", {("orm", "User", "read")}),
        ("ts", "await prisma.user.upsert({ where: {} });", {("orm", "user", "upsert")}),
        ("ts", "await db.query('UPDATE users SET a = $1', [user]);", {("sql", "users", "write")}),
        ("ts", "new PutCommand({ TableName: 'runs' });", {("dynamodb", "runs", "write")}),
        ("ts", "items.find((x) => x); new Map().delete(1);", set()),
        ("go", "db.Exec(`DELETE FROM users WHERE id = $1`, user)", {("sql", "users", "delete")}),
        ("java", 'db.executeQuery("SELECT * FROM users")', {("sql", "users", "read")}),
    ],
)
def test_data_access(change, suffix, code, expected):
    report = change(code, suffix=suffix)
    assert report.rows("stores", "store", "entity", "operation") == expected
    assert all((risk == "low") == (how == "read") for how, risk in report.rows("stores", "operation", "risk_level"))
    assert not report.impacts["concerns"]


def test_a_write_in_a_transaction_is_marked(change):
    report = change("with db.transaction(): db.execute('UPDATE a SET b = 1')")
    assert report.rows("stores", "transactional") == {True}


def test_a_write_in_a_callee_counts_half_and_a_loop_around_it_is_seen(project):
    store = "def save(db):\n    db.execute('UPDATE a SET b = 1')\n"
    project.commit({"store.py": store, "job.py": "from store import save\ndef _job(db):\n    save(db)\n"})
    report = project.edit("job.py", "save(db)", "for _ in db: save(db)").report()
    assert (report.factors["data_write"], report.rows("performance", "ref")) == (10, {"store.py:2"})


@pytest.mark.parametrize(
    ("suffix", "code", "expected"),
    [
        ("py", "requests.post('https://key@pay.example.com/v1', timeout=1).json()", {("pay.example.com", "http")}),
        ("py", "s = requests.Session(); s.get(user).headers.get('a')", {("requests", "http")}),
        ("py", "s3 = boto3.client('s3'); s3.put_object(Key=user)", {("boto3 (s3)", "sdk")}),
        ("py", "mail.delay(user)", {("mail", "queue")}),
        ("py", "redis.Redis().get(user)", {("redis", "cache")}),
        ("py", "user.get('https'); items.send(1)", set()),
        ("ts", "await axios.get(user);", {("axios", "http")}),
        ("ts", "await fetch(`https://api.example.com/${user}`);", {("api.example.com", "http")}),
        ("go", "http.Get(user)", {("net/http", "http")}),
    ],
)
def test_external_calls(change, suffix, code, expected):
    report = change(code, suffix=suffix)
    assert report.rows("dependencies", "service", "interaction") == expected
    assert bool(report.impacts["availability"]) == bool(expected) == ("external_dependency_change" in report.factors)


@pytest.mark.parametrize(
    ("suffix", "code", "key"),
    [
        ("py", "os.environ['API_URL']", "API_URL"),
        ("py", "os.getenv('API_URL', '')", "API_URL"),
        ("py", "flags.is_enabled('new-cart')", "new-cart"),
        ("py", "os.chmod(user, 0o777)", "os.chmod"),
        ("ts", "return process.env.API_URL;", "API_URL"),
        ("ts", "const { API_URL } = process.env;", "API_URL"),
        ("go", 'os.Getenv("API_URL")', "API_URL"),
        ("java", 'System.getenv("API_URL")', "API_URL"),
    ],
)
def test_configuration_that_code_reads(change, suffix, code, key):
    report = change(code, suffix=suffix)
    assert (report.rows("items", "key"), report.factors["config_change"]) == ({key}, 5)


def test_time_outs_that_change_or_go(change):
    old = "requests.get(user, timeout=5)"
    assert "from 5 to 50" in change("requests.get(user, timeout=50)", old).impacts["items"][0]["impact"]
    (removed,) = change("requests.get(user)", old).impacts["availability"]
    assert (removed["ref"], removed["risk_level"]) == ("a.py:4", "high")
    assert "time-out" in removed["risk"]


@pytest.mark.parametrize(
    ("suffix", "code", "word"),
    [
        ("py", "for i in items: db.execute('SELECT * FROM a')", "query"),
        ("py", "for row in db.execute('SELECT * FROM a'): print(row)", None),
        ("py", "time.sleep(1)", "blocking"),
        ("py", "await run(lambda: time.sleep(1))", None),
        ("ts", "items.forEach((item) => fetch(item));", "remote call"),
        ("ts", "fs.readFileSync(user);", "blocking"),
        ("go", "for _, i := range items { http.Get(i) }", "remote call"),
    ],
)
def test_performance(change, suffix, code, word):
    risks = change(code, suffix=suffix).rows("performance", "risk")
    assert [word in risk for risk in risks] == ([True] if word else [])


@pytest.mark.parametrize(
    ("suffix", "code", "expected"),
    [
        ("py", "db.execute(f'SELECT * FROM a WHERE b = {user}')", {"injection"}),
        ("py", "q = 'SELECT * FROM a WHERE b = ' + user; db.execute(q)", {"injection"}),
        ("py", "subprocess.run(user, shell=True)", {"injection"}),
        ("py", "subprocess.run('ls', shell=True); subprocess.run([user])", set()),
        ("py", "logging.info(f'got {user.password}')", {"logging_sensitive"}),
        ("py", "logging.info('the password was reset for %s', user.id)", set()),
        ("py", "logging.info('%s', user.email)", {"logging_sensitive", "pii"}),
        ("py", "session['cart'] = 1", {"session"}),
        ("py", "check_password(user)", {"authn"}),
        ("py", "user.has_permission('a')", {"authz"}),
        ("py", "validate_csrf(user); rate_limit(user)", {"csrf", "rate_limit"}),
        ("py", "next_token(user.author); raise PermissionError()", set()),
        ("ts", "db.query(`SELECT * FROM a WHERE b = ${user}`);", {"injection"}),
        ("ts", "db.sql`SELECT * FROM a WHERE b = ${user}`;", set()),
        ("go", 'db.Query(fmt.Sprintf("SELECT * FROM a WHERE b = %s", user))', {"injection"}),
    ],
)
def test_security(change, suffix, code, expected):
    assert change(code, suffix=suffix).rows("concerns", "type") == expected


@pytest.mark.parametrize(
    ("old", "new", "kind", "statuses", "is_gap"),
    [
        ("logging.info('paid')", "pass", "logs", ["removed"], True),
        ("logging.info('paid')", "logging.info('settled')", "logs", ["changed", "added"], False),
        ("pass", "requests.post(user)", "logs", ["missing"], True),
        ("pass", "requests.post(user); metrics.increment('paid')", "metrics", ["added"], False),
        ("tracer.start_span('pay')", "pass", "traces", ["removed"], True),
    ],
)
def test_observability(change, old, new, kind, statuses, is_gap):
    report = change(new, old)
    assert [signal["status"] for signal in report.body["observation_plan"][kind]] == statuses
    assert ("observability_gap" in report.factors) == is_gap
