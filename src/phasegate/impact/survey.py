"""Runs every surface over the targets."""

from dataclasses import dataclass

from phasegate.impact import unknowns
from phasegate.impact.change.targets import Target
from phasegate.impact.findings import Impact, Unknown, cite, merged
from phasegate.impact.languages import folders_above, in_test_folder, is_auxiliary, kind_of, language_of
from phasegate.impact.request import Request
from phasegate.impact.surfaces import config, data, external, interface, observability, readers, runtime, security
from phasegate.impact.surfaces.code import CodeWalk
from phasegate.impact.surfaces.migrations import table_users
from phasegate.impact.surfaces.readers import Reader
from phasegate.impact.surfaces.sites import find_sites
from phasegate.impact.workspace import Workspace


@dataclass
class Survey:
    impacts: dict[str, list[Impact]]  # By the name of their list in the report.
    signals: list[observability.Signal]
    readers: list[Reader]
    walk: CodeWalk


def neighbours(space: Workspace, path: str) -> list[Reader]:
    """The code beside a file that is no code, such as a template or test data, may load it by a computed name."""
    code = [other for other in sorted(space.change.after.paths) if language_of(other)]
    for folder in folders_above(path)[:-1]:
        inside = [other for other in code if other.startswith(folder)]
        if any("/" not in other[len(folder) :] for other in inside) or (inside and in_test_folder(path)):
            near = [other for other in inside if in_test_folder(path) or "/" not in other[len(folder) :]]
            return [
                Reader(other, 1, f"lies beside {path}", 0.0)
                for other in near
                if other in space.graph_of(other).index.files
            ]
    return []


def of_files(space: Workspace, targets: list[Target]) -> tuple[list[Impact], list[Impact], list[Reader]]:
    """The dependencies, the settings and the readers of the changed files that are not read as code."""
    dependencies, settings, found = [], [], []
    for target in targets:
        path, own = target.path, []
        if target.kind == "module" or (kind_of(path) == "config" and (in_test_folder(path) or is_auxiliary(path))):
            space.unknowns.append(unknowns.of_unread_file(space, target))
            if language_of(path) and path in space.graph_of(path).index.files:
                own = [Reader(path, 1, "changes, but is not read", 0.0)]
            elif kind_of(path) != "prose":
                own = readers.of_file(space.code(), path) or neighbours(space, path)
        elif kind_of(path) == "sql":
            own = readers.of_file(space.code(), path)
        else:
            try:
                bumps, importers = (
                    external.dependency_impacts(space, target) if kind_of(path) == "manifest" else ([], [])
                )
                keys, own = config.of_file(space, target)
            except ValueError:
                reason = "one version of this file does not parse, so its keys were not compared"
                space.unknowns.append(Unknown(cite(path, 1, reason), f"Check the syntax of {path}."))
                own = readers.of_file(space.code(), path)
                bumps, importers, keys = (
                    [],
                    [],
                    [config.setting_impact(path, "changes", cite(path, 1, "the file changes"), own)],
                )
            dependencies += bumps
            settings += keys
            own = own + importers or (neighbours(space, path) if keys else [])
        found += own
    return dependencies, settings, found


def survey(space: Workspace, targets: list[Target], request: Request) -> Survey:
    code = [target for target in targets if not target.file]
    live = [target for target in code if not space.graph_of(target.path).index.is_test_code(target.path)]
    live = [target for target in live if not is_auxiliary(target.path)]
    dependencies, settings, found = of_files(space, [target for target in targets if target.file])
    for target in live:
        keys, own = config.of_constant(space, target)
        settings += keys
        found += own
    sites = find_sites(space, live)
    stores = data.data_impacts(space, [t for t in targets if t.file and not in_test_folder(t.path)] + live, sites)
    tables = {item.fields["entity"] for item in stores if item.fields["operation"] == "migrate"}
    found += table_users(space, tables, targets, sites)
    verdicts = {target.node: interface.judge(space, target) for target in live}
    walk = CodeWalk(space, code, request.entrypoints)
    for target in live:
        walk.start(target, verdicts[target.node])
    for reader in found:
        walk.read_by(reader)
    walk.spread(request.max_depth)
    endpoints, guards = interface.rewired(space)
    for language, graph in sorted(space.graphs.items()):
        space.unknowns += unknowns.of_code(graph, [target for target in code if language_of(target.path) == language])
    concerns = [
        *security.security_impacts(space, live, sites),
        *security.of_profile(live, request.risk_profile),
        *guards,
    ]
    impacts = {
        "direct": sorted(merged(walk.direct, "ref", "relation"), key=lambda item: item.fields["relation"] == "callee"),
        "transitive": sorted(
            merged(walk.transitive, "ref", "relation"), key=lambda item: (item.risk == "low", item.fields["depth"])
        ),
        "exports": merged(interface.export_impacts(live, verdicts), "ref", "symbol"),
        "api_endpoints": merged(endpoints + walk.endpoints, "ref"),
        "stores": merged(stores, "store", "entity", "operation"),
        "dependencies": merged([*dependencies, *external.call_impacts(sites)], "service", "interaction"),
        "items": merged([*settings, *config.of_sites(sites)], "key"),
        "performance": merged(runtime.performance_impacts(space, sites), "ref", "risk"),
        "availability": merged(runtime.availability_impacts(sites), "ref", "risk"),
        "concerns": merged(concerns, "type"),
    }
    return Survey(impacts, observability.signals(space, sites), found, walk)
