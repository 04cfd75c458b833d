"""A throw-away git repository, and reports on it that are held to the schema and to their own evidence."""

import json
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from textwrap import dedent

from jsonschema import Draft202012Validator

from phasegate.impact.api import Request, analyze

SCHEMA = json.loads(files("phasegate.impact").joinpath("schema.json").read_text())
VALIDATOR = Draft202012Validator(SCHEMA)


class Report:
    def __init__(self, analysis):
        VALIDATOR.validate(analysis.report)
        self.body, self.tests, self.changed = analysis.report["impact_analysis"], analysis.tests, analysis.changed_files
        self.impacts = {name: items for section in self.body["impacts"].values() for name, items in section.items()}
        unknowns = self.body["unknowns_and_assumptions"]["unknowns"]
        self.unknowns = "\n".join(text for text in unknowns if "test files were found" not in text)  # Most have none.
        risk = self.body["risk_assessment"]
        self.score, self.level = risk["overall"]["score"], risk["overall"]["level"]
        self.factors = {item["factor"]: item["contribution"] for item in risk["applied_factors"]}
        self.hazards = risk["hazards"]
        self.plan = self.body["recommended_verification"]
        self.priorities = {test["ref"]: test["priority"] for test in self.plan["tests_to_run"]}
        entities = [(target["entity"], target["role_in_change"]) for target in self.body["targets"]]
        self.targets = {entity["symbol"] or entity["file"]: role for entity, role in entities}

    def rows(self, name, *fields):
        found = [tuple(item[field] for field in fields) for item in self.impacts[name]]
        return {row[0] if len(fields) == 1 else row for row in found}

    def direct(self, *relations):
        return {ref for ref, relation in self.rows("direct", "ref", "relation") if relation in relations}

    @property
    def callers(self):
        return self.direct("caller")


class Project:
    def __init__(self, root: Path):
        self.root = root
        root.mkdir()
        self.git("init", "-q", "-b", "main", "--template=")

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        return subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True).stdout

    def write(self, files):
        """None deletes a file."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return self

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-qm", "change", "--allow-empty")
        return self

    def edit(self, name, old, new):
        data = (self.root / name).read_bytes()
        assert old.encode() in data
        return self.write({name: data.replace(old.encode(), new.encode(), 1)})

    def report(self, **options):
        report = Report(analyze(Request(self.root, **{"use_cache": False, **options})))
        for impact in (item for items in report.impacts.values() for item in items):
            path, line = re.match(r"(.*?):(\d+): ", impact["evidence"][0]).groups()
            if (self.root / path).exists() and "remov" not in str(impact):
                assert int(line) <= (self.root / path).read_bytes().count(b"\n") + 1, impact
        return report

    def run(self, *arguments, given=b"", **options):
        command = [sys.executable, "-m", "phasegate", "impact", *arguments]
        done = subprocess.run(command, cwd=self.root, input=given, capture_output=True, **options)
        return done.returncode, done.stdout.decode(), done.stderr.decode()
