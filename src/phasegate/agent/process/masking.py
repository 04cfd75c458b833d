"""Hides secrets in a stream of output, however it is split into writes and lines."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from phasegate.agent.process.spellings import spellings

MASK = b"***"
# Encoders break their output after 60, 64 or 76 characters. Any other line's end is not held back.
_WRAP = re.compile(rb"\n(?:(?<=[\w+/-]{60}\n)|(?<=[\w+/-]{60}\r\n))|\r(?<=[\w+/-]{60}\r)")
_CONTEXT = 62


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self.hide(secrets)
        self._before = self._held = b""
        self._covered = 0
        """How many of the held bytes belong to a match whose mask is already out."""

    def hide(self, secrets: Iterable[str]) -> None:
        """These, from now on."""
        found = [spellings(secret) for secret in secrets]
        self._exact = {form.encode() for exact, _ in found for form in exact}
        self._wrappable = {form.encode() for _, wrappable in found for form in wrappable}

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        """Holds back only what could be the start of a secret."""
        if not self._exact:
            return data
        text = self._held + data
        spans, limit = _search(text, self._exact)

        wraps = [found.start() - len(self._before) for found in _WRAP.finditer(self._before + text, len(self._before))]
        joined = b"".join(text[start + 1 : end] for start, end in zip([-1, *wraps], [*wraps, len(text)], strict=True))
        joints = [at - count for count, at in enumerate(wraps)]
        joined_spans, joined_limit = _search(joined, self._wrappable)
        spans += [(a + bisect_right(joints, a), b + bisect_right(joints, b - 1)) for a, b in joined_spans]
        limit = len(text) if last else min(limit, joined_limit + bisect_right(joints, joined_limit))

        out, done = bytearray(), self._covered
        for start, end in sorted(spans):
            if start >= limit:
                break
            if start >= done:
                out += text[done:start] + MASK
            done = max(done, end)
        out += text[done:limit]
        self._before = (self._before + text[:limit])[-_CONTEXT:]
        self._held, self._covered = text[limit:], max(0, done - limit)
        return bytes(out)


def mask(text: str, secrets: Iterable[str]) -> str:
    return Masker(secrets).feed(text.encode(), last=True).decode(errors="replace")


def _search(text: bytes, patterns: set[bytes]) -> tuple[list[tuple[int, int]], int]:
    """Every match, and where the first one begins that more bytes could complete."""
    spans = [span for pattern in patterns for span in _spans(text, pattern)]
    return spans, min((_open_from(text, pattern) for pattern in patterns), default=len(text))


def _spans(text: bytes, pattern: bytes) -> Iterable[tuple[int, int]]:
    start = text.find(pattern)
    while start >= 0:
        yield start, start + len(pattern)
        start = text.find(pattern, start + 1)


def _open_from(text: bytes, pattern: bytes) -> int:
    start = text.find(pattern[:1], max(0, len(text) - len(pattern) + 1))
    while start >= 0 and not pattern.startswith(text[start:]):
        start = text.find(pattern[:1], start + 1)
    return len(text) if start < 0 else start
