"""The code that uses the tables of a migration, and whether it needs what the migration takes away."""

import re
from collections.abc import Iterator

from phasegate.impact.change.targets import Target
from phasegate.impact.languages import in_migration_folder, sql
from phasegate.impact.languages.facts import line_of, parent
from phasegate.impact.languages.sql import SchemaChange
from phasegate.impact.surfaces import readers
from phasegate.impact.surfaces.readers import Reader
from phasegate.impact.surfaces.sites import Site
from phasegate.impact.workspace import Workspace

MOST_TABLES, MOST_STATEMENTS = 50, 500
BACKWARD_FILE = re.compile(r"[/._-](?i:down|undo|rollback|revert)(?:\.sql$|/)|/U\d[^/]*$")
BACKWARD_SECTION = re.compile(
    r"^--\s*(?:\+goose |\+migrate |migrate:|//@)?(?:down|undo)(?: migration)?\s*$", re.I | re.M
)
BACKWARD_FUNCTION = re.compile(r"(?:^|\.)_?(?:down|undo|rollback|rever[st]|backward)", re.I)
NAMES_ITS_TABLE = ("op", "migrations", "queryinterface", "queryrunner")  # Other receivers stand for one table.
STRINGS = re.compile(r"""(?:(?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*'|`[^`]*`)[\s+f]*)+""", re.S)


def of_sql_file(space: Workspace, target: Target) -> list[SchemaChange]:
    if not target.file or BACKWARD_FILE.search(target.path):
        return []
    before = "" if target.file.suspected else space.change.before.text(target.file.old)
    known = {text for _, text in sql.statements(before)}
    forward = BACKWARD_SECTION.split(space.change.after.text(target.file.new))[0]
    fresh = [text for _, text in sql.statements(forward) if text not in known]
    return [change for text in fresh[:MOST_STATEMENTS] for change in sql.schema_changes(text)]


def of_column_step(site: Site, verb: str, enclosing: str) -> list[SchemaChange]:
    first = int(site.receiver in NAMES_ITS_TABLE)
    table = site.string(0, "model_name", "table_name") if first else enclosing
    column = site.string(first, "name", "old_name", "column_name")
    if verb in ("dropcolumn", "removecolumn", "removefield"):
        return [SchemaChange(table, column, True)] if column else []
    renamed = site.string(first + 1 if verb.startswith("rename") else -1, "new_name", "new_column_name")
    if column and renamed:
        return [SchemaChange(table, column, True), SchemaChange(table, renamed, False)]
    # Whatever else a step names is still there: `add_column(Column("age"))`, `table.integer("age")`.
    names = re.findall(r"""["'`](\w+)["'`]""", " ".join(argument.source for argument in site.call.arguments))
    is_making = re.match(r"add(?:column|field)", verb) or (not first and column and "drop" not in verb)
    return [SchemaChange(table, name, False) for name in names] if is_making else []


def of_steps(sites: list[Site]) -> Iterator[SchemaChange]:
    """The forward steps of Alembic, Django, Knex, Sequelize and TypeORM."""
    enclosing = ""
    for site in sorted(sites, key=lambda site: (site.node, site.call.at)):
        verb, table = (
            site.verb.lower().replace("_", ""),
            site.string(0, "name", "table_name", "old_name", "old_table_name"),
        )
        if verb in ("table", "altertable", "batchaltertable"):
            enclosing = table
        elif site.state != "added" or not verb or BACKWARD_FUNCTION.search(site.node[1]):
            continue
        elif re.fullmatch(r"(?:create|drop|delete|rename)(?:table|model)(?:if\w+)?", verb):
            yield SchemaChange(table, "", not verb.startswith("create"))
            yield SchemaChange(site.string(1, "new_name", "new_table_name"), "", False)
        elif sql.is_sql(text := site.string(0, "sql"), executed=True):
            yield from (change for _, statement in sql.statements(text) for change in sql.schema_changes(statement))
        else:
            yield from of_column_step(site, verb, enclosing)


def losses(space: Workspace, targets: list[Target], sites: list[Site]) -> set[tuple[str, str]]:
    """Tables and columns that go, unless the change also makes them: to rebuild a table is no loss."""
    changes = list(of_steps([site for site in sites if in_migration_folder(site.node[0])]))
    for target in targets:
        changes += of_sql_file(space, target) if target.kind == "sql" and in_migration_folder(target.path) else []
    made = {(table.lower(), column.lower()) for table, column, is_gone in changes if not is_gone}
    return {
        (table, column)
        for table, column, is_gone in changes
        if table and is_gone and not made & {(table.lower(), column.lower()), (table.lower(), "")}
    }


def names_column(space: Workspace, reader: Reader, table: str, column: str) -> bool:
    """Whether a model has the field, or a query on the table has the word."""
    file, lines = space.graph_of(reader.path).index.files[reader.path], space.change.after.text(reader.path).split("\n")
    symbol, word = file.at_line(reader.line), re.escape(column)
    owner = file.symbols.get(parent(symbol.name))
    symbol = owner if owner and owner.kind == "class" and symbol.kind == "variable" else symbol
    if symbol.kind == "class":
        return f"{symbol.name}.{column}" in file.symbols
    source = "\n".join(lines[symbol.line - 1 : line_of(symbol.end)] if symbol.name else lines[reader.line - 1 :][:1])
    queries = (text for text in STRINGS.findall(source) if table in text)
    is_argument = re.search(rf"""["'`]{word}["'`]""", lines[reader.line - 1])
    return bool(is_argument) or any(re.search(rf"(?<![\w:{{@$]){word}\b", text) for text in queries)


def table_users(space: Workspace, tables: set[str], targets: list[Target], sites: list[Site]) -> Iterator[Reader]:
    if not tables:
        return
    lost, changed = losses(space, targets, sites), {target.path for target in targets if not target.file}
    code = [(path, text) for path, text in space.code() if not in_migration_folder(path)]
    endangered = {table for table, _ in lost}
    for table in sorted(tables | endangered, key=lambda table: (table not in endangered, table))[:MOST_TABLES]:
        for reader in readers.of_table(code, table) + readers.of_model(code, table):
            columns = sorted(column for name, column in lost if name == table)
            needed = [column for column in columns if not column or names_column(space, reader, table, column)]
            if needed:
                what = f" and its column {needed[0]}" if needed[0] else ""
                yield reader._replace(reason=f"{reader.reason}{what}, which the migration takes away", is_broken=True)
            elif reader.path not in changed:
                yield reader
