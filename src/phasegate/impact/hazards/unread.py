"""Hazards in files with no grammar here, such as Ruby, Kotlin, a Dockerfile or a template, by their words alone."""

import re
from collections import Counter
from collections.abc import Iterator

from phasegate.impact.change.statements import Statement, statements
from phasegate.impact.change.targets import Target
from phasegate.impact.findings import GUARD_WEAKENED, Hazard, cite
from phasegate.impact.hazards import signs
from phasegate.impact.hazards.data_loss import data_hazard
from phasegate.impact.hazards.guards import Guard, guards_in
from phasegate.impact.hazards.switches import Setting, identity, unsafe
from phasegate.impact.hazards.weakening import OLD_LINE, difference, shown
from phasegate.impact.languages import in_migration_folder, kind_of
from phasegate.impact.workspace import Workspace

SOURCE = re.compile(r"\.(?:rb|php|kts?|cs|rs|scala|groovy|exs?|swift|dart|sh)$|(?:^|/)(?:Docker|Container)file[^/]*$")
HASH_COMMENTS = re.compile(r"\.(?:rb|exs?|sh)$|file[^/]*$")
WAY_BACK = re.compile(r"\b(?:def (?:self\.)?|function |void |fn |fun )down\b", re.I)
DROPS = re.compile(r"\b(?:drop|remove|truncate)[_ ]?(?:table|columns?)\b|Schema::drop|\bt\.remove\b", re.I)


def read(path: str, text: str) -> list[Statement]:
    text = WAY_BACK.split(text)[0] if in_migration_folder(path.lower()) else text
    return statements(list(enumerate(text.split("\n"), 1)), bool(HASH_COMMENTS.search(path)))


def weakened(path: str, line: int, what: str, note: str = "") -> Hazard:
    return Hazard(GUARD_WEAKENED, False, what, (cite(path, line, what + note),), "authz")


def declared(code: list[Statement]) -> list[Guard]:
    return [guard for guard in guards_in("", code) if guard.form == "name"]


def of_source(path: str, old: list[Statement], new: list[Statement]) -> Iterator[Hazard]:
    known = {item.text for item in old}
    for item in new if in_migration_folder(path.lower()) else ():
        if item.text not in known and DROPS.search(item.text):
            yield data_hazard(path, item.line, f"{path} drops data: `{shown(item.text)}`", None)
    were = Counter(identity(*found) for item in old for found in unsafe(Setting((path, ""), 0, item.text)))
    for item in new:
        for effect, sign in unsafe(Setting((path, ""), item.line, item.text, is_new_code=not old)):
            were[identity(effect, sign)] -= 1
            if were[identity(effect, sign)] < 0:
                yield weakened(path, item.line, f"{effect} in {path}: `{shown(sign)}`")


def of_template(path: str, before: str, after: str) -> Iterator[Hazard]:
    """Only a value that was escaped and no longer is: new markup may well be trusted."""
    old = {line.strip() for line in before.split("\n")}
    for number, line in enumerate(map(str.strip, after.split("\n")), 1):
        escaped = signs.UNESCAPED.sub(lambda match: "th:text" if match[0] == "th:utext" else "", line)
        if escaped != line and line not in old and escaped in old:
            yield weakened(path, number, f"{path} no longer escapes a value")._replace(concern="injection")


def in_unread_files(space: Workspace, files: list[Target]) -> Iterator[Hazard]:
    lost: list[tuple[str, Guard]] = []
    gained: list[Guard] = []
    for target in files:
        path, file = target.path, target.file
        is_read = kind_of(path) == "template" or SOURCE.search(path)
        if not (file and file.new and is_read) or file.suspected or signs.NOT_IN_PRODUCTION.search(path):
            continue
        before, after = space.change.before.text(file.old), space.change.after.text(file.new)
        if kind_of(path) == "template":
            yield from of_template(path, before, after)
        elif not space.change.after.why_skipped(path):
            old, new = read(path, before), read(path, after)
            yield from of_source(path, old, new)
            gained += difference(declared(new), declared(old))
            if len(old) - len(new) < 2:  # Or the code that it guarded may have gone too.
                lost += [(path, guard) for guard in difference(declared(old), declared(new))]
    for path, guard in lost:
        if not any(other.stands_in_for(guard) for other in gained):
            yield weakened(path, guard.line, f"{path} loses its {guard.kind} `{shown(guard.text)}`", OLD_LINE)
