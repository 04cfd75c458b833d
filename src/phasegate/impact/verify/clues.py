"""What the words of each test file say about a symbol, or about a link to it. A rare word says more."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from phasegate.impact.graph.index import Node
from phasegate.impact.languages import is_auxiliary
from phasegate.impact.languages.facts import CALLABLE, last, parent
from phasegate.impact.languages.vocabulary import stems
from phasegate.impact.verify.links import Link, Links
from phasegate.impact.verify.special import SYNTAX, trigger_word

ByTest = dict[str, float]  # By the path of a test file.

NODE_CLUES: tuple[str, ...] = ("name", "quoted name", "stems", "stems in test names", "stems in strings")
NODE_CLUES += ("stems in path", "class in test names", "errors", "messages", "among peers", "syntax", "awaits")
LINK_CLUES = ("condition", "condition stems", "condition in strings", "key", "key stems", "key among peers")
BREADTH: tuple[str, ...] = ("tests", "kilobytes", "quoted words", "computed cases", "data files", "little but data")
BREADTH += ("generated inputs", "mocks", "example")

MOST_WORDS, LONGEST_CODE = 40, 6000
DOCSTRING_OR_COMMENT = re.compile(r'""".*?"""|#[^\n]*', re.S)
STRING = re.compile(r""""([^"\n]*)"|'([^'\n]*)'""")
ERROR = re.compile(r"(?:raise|throw new) (?:\w+\.)*(\w+)|\b([A-Z]\w*(?:Error|Warning|Exception))\b")


def path_stems(path: str) -> set[str]:
    return set(stems(path.rpartition(".")[0])) - {"test", "testi", "spec"}


def stems_of(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(stem for name in names for stem in stems(name)))


def greatest(tables: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The greatest value of each key, where that is above 0."""
    found: dict[str, float] = {}
    for table in tables:
        found.update({key: n for key, n in table.items() if n > found.get(key, 0)})
    return found


class Clues:
    def __init__(self, links: Links) -> None:
        self.links, self.index = links, links.index
        self.vocabularies = {path: self.index.files[path].outline.vocabulary for path in sorted(self.index.tests)}
        self.kinds: dict[str, list[tuple[str, Mapping[str, int]]]] = {
            "path": [(path, dict.fromkeys(path_stems(path), 1)) for path in self.vocabularies]
        }
        self.strengths: dict[tuple[str, str], ByTest] = {}
        self.contexts: dict[tuple[str, ...], dict[str, float]] = {}

    def counts(self, kind: str) -> list[tuple[str, Mapping[str, int]]]:
        if kind not in self.kinds:
            self.kinds[kind] = [(path, found.counts.get(kind, {})) for path, found in self.vocabularies.items()]
        return self.kinds[kind]

    def word(self, kind: str, word: str) -> ByTest:
        found = self.strengths.get((kind, word))
        if found is None:
            holders = [(path, counts[word]) for path, counts in self.counts(kind) if word in counts]
            rarity = 1 - math.log(len(holders), len(self.vocabularies) + 1) if holders else 0
            found = self.strengths[kind, word] = {path: math.log1p(times) * rarity for path, times in holders}
        return found

    def words(self, kind: str, words: list[str]) -> ByTest:
        """The sum, scaled so that a long list does not outweigh a short one."""
        words = words[:MOST_WORDS]
        total: ByTest = {}
        share = len(words) ** -0.5 if words else 0
        for word in words:
            worth = share / (1 + math.log1p(self.usual[word]) / 4) if kind not in ("names", "strings") else share
            for path, strength in self.word(kind, word).items():
                total[path] = total.get(path, 0.0) + strength * worth
        return total

    @cached_property
    def usual(self) -> Counter[str]:
        """How many symbols have each stem in their name. `visit` says little of `visit_For`."""
        files = (file for path, file in self.index.files.items() if path not in self.vocabularies)
        return Counter(stem for file in files for symbol in file.outline.symbols for stem in stems(last(symbol.name)))

    @cached_property
    def leads(self) -> dict[str, list[tuple[str, Mapping[str, int]]]]:
        found: dict[str, list[tuple[str, Mapping[str, int]]]] = {}
        for path, vocabulary in self.vocabularies.items():
            for word, leads in vocabulary.leads.items():
                found.setdefault(word, []).append((path, leads))
        return found

    @cached_property
    def followers(self) -> dict[str, float]:
        """How many different words follow each token in the strings of one file, at most."""
        return greatest(counts for _, counts in self.counts("followers"))

    def context(self, peers: tuple[str, ...]) -> dict[str, float]:
        """The tokens that stand before many of these words and few others, as `|` does before a template's filters."""
        if peers not in self.contexts:
            sets = ({lead for _, leads in self.leads.get(word, ()) for lead in leads} for word in peers)
            shared = Counter(lead for leads in sets for lead in leads).items()
            fits = {lead: (n - 1) / math.sqrt((self.followers[lead] + 2) * len(peers)) for lead, n in shared if n > 1}
            best = max(fits.values(), default=0)
            self.contexts[peers] = {lead: (fit / best) ** 2 * min(1, 3 * best) for lead, fit in fits.items()}
        return self.contexts[peers]

    def among_peers(self, word: str, peers: tuple[str, ...]) -> ByTest:
        """A word in strings, where it stands as its peers do: `x|last` names a filter, and `the last one` does not."""
        if len(peers) < 3 or word not in self.leads:
            return {}
        fit = self.context(peers).get
        sums = ((path, sum(fit(lead, 0) * n for lead, n in leads.items())) for path, leads in self.leads[word])
        return {path: math.sqrt(math.log1p(2 * total)) for path, total in sums if total}

    def syntax(self, text: str) -> ByTest:
        if ("syntax", text) not in self.strengths:
            counts = ((path, self.index.tree.text(path).count(text)) for path in self.vocabularies)
            self.strengths["syntax", text] = {path: math.log1p(n) / 2 for path, n in counts if n}
        return self.strengths["syntax", text]

    def code(self, node: Node) -> str:
        """Of a function, without its docstring and comments."""
        is_function = self.index.kind(node) in CALLABLE
        return DOCSTRING_OR_COMMENT.sub("", self.links.source(node))[:LONGEST_CODE] if is_function else ""

    def of_node(self, node: Node) -> dict[str, ByTest]:
        if not node[1] or self.index.is_test_code(node[0]):
            return {}
        name, code, outer = last(node[1]), self.code(node), (node[0], parent(node[1]))
        word = trigger_word(name)
        parts = [] if name == self.index.language.constructor else stems_of([word])
        quoted = " ".join(first or second for first, second in STRING.findall(code)).lower()
        errors = ERROR.findall(code) if "raise " in code or "Error" in code or "Warning" in code else []
        is_member = name[:1] != "_" and self.index.kind(outer) == "class" and word.lower() in self.leads
        return {
            "name": self.word("names", word),
            "quoted name": self.word("strings", word.lower()),
            "stems": self.words("stems", parts),
            "stems in test names": self.words("test names", parts),
            "stems in strings": self.words("string stems", parts),
            "stems in path": self.words("path", parts),
            "class in test names": self.words("test names", stems_of([outer[1]])),
            "errors": self.words("names", list(dict.fromkeys(first or second for first, second in errors))),
            "messages": self.words("strings", list(dict.fromkeys(re.findall(r"[a-z]\w+", quoted)))),
            "among peers": self.among_peers(word.lower(), self.links.peers(outer, "")) if is_member else {},
            "syntax": self.syntax(SYNTAX[name]) if name in SYNTAX else {},
            "awaits": self.word("names", "await") if code.lstrip().startswith("async ") else {},
        }

    def of_link(self, link: Link) -> dict[str, ByTest]:
        parts, key = stems_of(link.conditions), link.key.lower()
        return {
            "condition": self.words("names", list(link.conditions)),
            "condition stems": self.words("stems", parts),
            "condition in strings": self.words("string stems", parts),
            "key": self.word("strings", key),
            "key stems": self.words("string stems", stems_of([link.key])),
            "key among peers": self.among_peers(key, link.peers),
        }

    def breadth(self, path: str) -> list[float]:
        counts = {**self.vocabularies[path].counts.get("breadth", {}), "example": 10 * is_auxiliary(path)}
        return [math.log1p(counts.get(name, 0)) * 0.3 for name in BREADTH]
