"""Finds the test code that reaches an endpoint by its URL, or by the name of its route."""

import re
from collections import defaultdict
from typing import NamedTuple

from phasegate.impact.graph.index import Index
from phasegate.impact.graph.routes import Endpoint

ANY = "*"
JOINT = re.compile(r"""(["'`])\s*\+\s*[\w.]+(?:\([^()]*\))?(?:\s*\+\s*\1)?""")
HOLE = re.compile(r"\(\?P?<.*?\)|\$?\{[^{}]*\}|<[^<>]*>|\[+[^\]]*\]+|%\(?\w*\)?[sdv]|(?<=/)[:*]\w*")
URL = re.compile(r"""["'`]((?:https?://[^/"'`\s]+|\$?\{[^{}]*\}|%s)?/(?:[^"'`\s?#{]|\{[^{}]*\})*)""")
ROUTE_NAME = re.compile(r"""\b(?:reverse\w*|url_for|url_path_for)\(\s*["'](?:[\w.-]+:)*([\w.-]+)["']""")
VERB = re.compile(r"""(?:\b|Method)(get|post|put|patch|delete)\W*(?:f|,\s*)?$""", re.I)


class Request(NamedTuple):
    path: str
    line: int
    verb: str  # "" if the line does not say.
    segments: tuple[str, ...]
    has_base: bool = False  # It starts with a value, which may stand for a part of the path too.


def segments_of(url: str) -> tuple[str, ...]:
    return tuple(ANY if ANY in part else part for part in HOLE.sub(ANY, url).split("/") if part)


def fits(request: Request, endpoint: Endpoint, segments: tuple[str, ...]) -> bool:
    extra = len(segments) - len(request.segments)
    is_other_verb = request.verb and endpoint.method not in (request.verb, "ANY")
    if is_other_verb or extra < 0 or (extra and not request.has_base):
        return False
    return all(own in (asked, ANY) for own, asked in zip(segments[extra:], request.segments, strict=True))


class Requests:
    def __init__(self, index: Index) -> None:
        self.by_word: defaultdict[str, list[Request]] = defaultdict(list)  # By each segment of the URL.
        self.by_name: defaultdict[str, list[Request]] = defaultdict(list)
        for path in filter(index.is_test_code, index.files):
            text, line, seen = index.tree.text(path), 1, 0
            for name in ROUTE_NAME.finditer(text) if "reverse" in text or "_for(" in text else ():  # For speed.
                line, seen = line + text.count("\n", seen, name.start()), name.start()
                for spelling in {name[1], name[1].partition(".")[2]} if "url_for" in name[0] else (name[1],):
                    self.by_name[spelling].append(Request(path, line, "", ()))
            for number, code in enumerate(index.lines(path), 1):
                if "/" in code:
                    self.read(path, number, JOINT.sub("{}", code) if "+" in code else code)

    def read(self, path: str, line: int, code: str) -> None:
        for match in URL.finditer(code):
            verb, url = VERB.search(code[: match.start()][-20:]), re.sub(r"^https?://[^/]+", "", match[1])
            has_base = url[0] != "/" or code[: match.start()].rstrip().endswith("+")
            segments = segments_of(url)[url[0] != "/" :]
            request = Request(path, line, verb[1].upper() if verb else "", segments, has_base)
            for word in set(segments) or ([""] if verb else []):
                self.by_word[word].append(request)

    def to(self, endpoint: Endpoint) -> list[Request]:
        segments = segments_of(endpoint.url)
        candidates = self.by_word.get(next((word for word in reversed(segments) if word != ANY), ""), ())
        named = self.by_name.get(endpoint.name, []) if endpoint.name else []
        return [*named, *(request for request in candidates if fits(request, endpoint, segments))]
