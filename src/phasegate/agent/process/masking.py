"""Hides secrets in a stream of output, however it is split into writes and lines."""

import base64
import json
from collections.abc import Iterable
from urllib.parse import quote

MASK = b"***"
SHORTEST_PART = 4


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._patterns = {form.encode() for secret in secrets for form in _forms(secret)}
        self._held = b""
        self._covered = 0
        """How many of the held bytes belong to a match whose mask is already out."""

    def feed(self, data: bytes, *, last: bool = False) -> bytes:
        """Holds back only what could be the start of a secret."""
        if not self._patterns:
            return data
        text = self._held + data
        limit = len(text) if last else min(_open_from(text, pattern) for pattern in self._patterns)
        out, done = bytearray(), self._covered
        for start, end in sorted(span for pattern in self._patterns for span in _spans(text, pattern)):
            if start >= limit:
                break
            if start >= done:
                out += text[done:start] + MASK
            done = max(done, end)
        out += text[done:limit]
        self._held, self._covered = text[limit:], max(0, done - limit)
        return bytes(out)


def mask(text: str, secrets: Iterable[str]) -> str:
    return Masker(secrets).feed(text.encode(), last=True).decode(errors="replace")


def _forms(secret: str) -> set[str]:
    whole = secret.strip()
    parts = [*(line.strip() for line in whole.splitlines()), quote(whole, safe=""), json.dumps(whole)[1:-1]]
    for text in (whole, whole + "\n"):
        lines = base64.encodebytes(text.encode()).decode().replace("=", "").split()  # wrapped as base64(1) wraps
        parts += ["".join(lines), *lines]
    return {whole, *(part for part in parts if len(part) >= SHORTEST_PART)} - {""} if whole else set()


def _spans(text: bytes, pattern: bytes) -> Iterable[tuple[int, int]]:
    start = text.find(pattern)
    while start >= 0:
        yield start, start + len(pattern)
        start = text.find(pattern, start + 1)


def _open_from(text: bytes, pattern: bytes) -> int:
    """Where the longest end of the text begins that more bytes could complete to the pattern."""
    start = text.find(pattern[:1], max(0, len(text) - len(pattern) + 1))
    while start >= 0 and not pattern.startswith(text[start:]):
        start = text.find(pattern[:1], start + 1)
    return len(text) if start < 0 else start
