"""Counts the words of a test file, by where they stand. The counts are cached with its outline."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from phasegate.impact.languages.facts import Outline, Vocabulary, last

STEM = 5
SEPARATORS = {ord(mark): " " for mark in string.punctuation if mark != "_"}
PART = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Za-z][a-z]+")
TOKEN = re.compile(r"\w+\.(?=\w)|\w+|[^\w\s]{1,2}")  # `loop.` is one token, so that it can lead `loop.index`.
MOST_QUOTED = 200_000  # Characters.
DATA_FILE = re.compile(r"\.(?:json|txt|md|toml|ya?ml|xml|csv|sql)$")
COMPUTED_CASES = re.compile(r"""parametrize\(\s*(?:"[^"]*"|'[^']*'|[(\[][^)\]]*[)\]])\s*,\s*[A-Za-z_]""")


@lru_cache(maxsize=2**15)
def stems(name: str) -> tuple[str, ...]:
    """The start of each word of an identifier: `parseHTTPDates` has parse, http and date."""
    parts = (part.lower() for part in PART.findall(name))
    return tuple((part.removesuffix("s") if len(part) > 3 else part)[:STEM] for part in parts)


def count_stems(names: Iterable[tuple[str, int]]) -> dict[str, int]:
    found: dict[str, int] = {}
    for name, times in names:
        for stem in stems(name):
            found[stem] = found.get(stem, 0) + times
    return found


def breadth(text: str, outline: Outline, tests: int, quoted: Mapping[str, int]) -> dict[str, int]:
    """What makes a file run more, or less, than its calls show."""
    data = text.count("__file__") + text.count("fixtures") + sum(bool(DATA_FILE.search(s)) for s in outline.strings)
    return {
        "tests": tests,
        "kilobytes": len(text) // 1000,
        "quoted words": len(quoted) // 20,
        "computed cases": len(COMPUTED_CASES.findall(text)),
        "data files": data,
        "little but data": data > 0 and len(text) < 4000,
        "generated inputs": "hypothesis" in text,
        "mocks": text.count("mock") + text.count("patch"),
    }


def vocabulary(text: str, outline: Outline) -> Vocabulary:
    names = Counter(text.translate(SEPARATORS).split())
    tests = [name for symbol in outline.symbols if (name := last(symbol.name)).lower().startswith("test")]
    tokens = TOKEN.findall(" ^ ".join(["", *outline.strings])[:MOST_QUOTED].lower())
    leads: defaultdict[str, dict[str, int]] = defaultdict(dict)
    quoted: dict[str, int] = {}
    for (lead, token), times in Counter(zip(tokens, tokens[1:], strict=False)).items():  # noqa: RUF007
        if token[0].isalpha():
            word = token.rstrip(".")
            leads[word][lead] = leads[word].get(lead, 0) + times
            quoted[word] = quoted.get(word, 0) + times
    counts = {
        "names": dict(names),
        "stems": count_stems(names.items()),
        "test names": count_stems((name, 1) for name in tests),
        "strings": quoted,
        "string stems": count_stems(quoted.items()),
        "followers": dict(Counter(lead for found in leads.values() for lead in found)),
        "breadth": breadth(text, outline, len(tests), quoted),
    }
    return Vocabulary(counts, dict(leads))
