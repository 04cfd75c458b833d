"""What speaks for a test file at the changed symbols themselves, whatever way leads to them."""

import posixpath
import re

from phasegate.impact.graph.index import Node
from phasegate.impact.languages.facts import parent
from phasegate.impact.languages.vocabulary import stems
from phasegate.impact.verify.clues import BREADTH, NODE_CLUES, ByTest, Clues, greatest, stems_of

MOST_SYMBOLS = 50
ESTIMATES = ("runs", "many runs", "runs of the class", "runs against the most")
OF_CHANGE: tuple[str, ...] = (*NODE_CLUES, "class in path", "module stems", "names in the code")
OF_CHANGE += ("imports it", "calls it", "named like the module", "named as the module")
SIGNALS = (*ESTIMATES, *OF_CHANGE, *BREADTH)


def module_stems(path: str) -> set[str]:
    folder, name = posixpath.split(path)
    name = name.lstrip(".").partition(".")[0]
    found = stems(posixpath.basename(folder) if name in ("__init__", "index", "tests") else name)
    return set(found) - {"test", "spec"}


def of_symbol(clues: Clues, node: Node, modules: dict[str, set[str]]) -> dict[str, ByTest]:
    module, importers = module_stems(node[0]), clues.index.importers.get(node[0], {})
    return {
        **clues.of_node(node),
        "class in path": clues.words("path", stems_of([parent(node[1])])),
        "module stems": clues.words("stems", sorted(module)),
        "names in the code": clues.words(
            "names", list(dict.fromkeys(re.findall(r"[A-Za-z_]\w{2,}", clues.code(node))))
        ),
        "imports it": {path: 1.0 for path, item in importers.items() if item},
        "calls it": {link.user[0]: 1.0 for link in clues.links.of(node) if link.is_sure},
        "named like the module": {path: 1.0 for path, own in modules.items() if own & module},
        "named as the module": {path: 1.0 for path, own in modules.items() if own == module},
    }


def signals(clues: Clues, nodes: list[Node], tests: list[str]) -> dict[str, list[float]]:
    """All but the estimates, in the order of SIGNALS. Of several changed symbols, the strongest counts."""
    modules = {path: module_stems(path) for path in tests}
    live = [node for node in nodes if node[0] not in clues.index.tests]
    symbols = [of_symbol(clues, node, modules) for node in live[:: len(live) // MOST_SYMBOLS + 1]]
    strongest = [greatest(found.get(name, {}) for found in symbols) for name in OF_CHANGE]
    return {path: [*(found.get(path, 0.0) for found in strongest), *clues.breadth(path)] for path in tests}
