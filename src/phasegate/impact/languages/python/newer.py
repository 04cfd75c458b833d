"""Respells the syntax of Python 3.12 to 3.15 so that 3.11 can parse it. Every statement stays on its line."""

import re
import zlib

PIECE = re.compile(
    r"""#[^\n]*|(?<!\w)(?P<prefix>[A-Za-z]{0,2})(?P<quote>"{3}|'{3}|["'])"""
    r"|^[ \t]*(?:(?:async +)?def|class|type) +\w+ *(?P<generic>\[)",
    re.M,
)
STRING_START = re.compile(r"""(?<!\w)([A-Za-z]{0,2})("{3}|'{3}|["'])""")
STATEMENTS = (
    (re.compile(r"^([ \t]*)type +(?=\w+[ \\\n]*=)", re.M), r"\1"),
    (re.compile(r"^([ \t]*)lazy +(?=import |from )", re.M), r"\1"),
    (re.compile(r"^([ \t]*except\*? +)([\w.]+(?: *, *[\w.]+)+) *:", re.M), r"\1(\2):"),
)


def bracketed(text: str, at: int) -> tuple[str, int]:
    """The code from an opening bracket to its partner, and where it ends. A name stands for each string in it."""
    parts: list[str] = []
    depth, is_format = 0, False
    while at < len(text):
        if not is_format and (start := STRING_START.match(text, at)):
            end = string(text, start.end(), start[1], start[2])[1]
            name = f"_{zlib.crc32(text[at:end].encode(errors='replace'))}"
            is_joined = "".join(parts[-9:]).rstrip()[-1:].isdigit()
            parts.append(f"{'+' * is_joined} {name}" + "\n" * text.count("\n", at, end))
            at = end
        elif text[at] == "#" and not is_format:
            at = text.find("\n", at) % (len(text) + 1)
        else:
            depth += (text[at] in "([{") - (text[at] in ")]}")
            is_format |= depth == 1 and text[at] == ":" and parts[0] == "{"
            parts.append(text[at])
            at += 1
            if not depth:
                break
    return "".join(parts), at


def string(text: str, at: int, prefix: str, quote: str) -> tuple[str, int]:
    """A string whose content starts here, and where it ends."""
    parts, has_holes = [], not set("ft").isdisjoint(prefix.lower())
    while at < len(text) and not text.startswith(quote, at) and (quote[1:] or text[at] != "\n"):
        is_pair = text[at : at + 2] == "{{" or (text[at] == "\\" and text[at + 1 : at + 2] != "{")
        if has_holes and text[at] == "{" and not is_pair:
            hole, at = bracketed(text, at)
            parts.append(hole)
        else:
            parts.append(text[at : at + 1 + is_pair])
            at += 1 + is_pair
    body = "".join(parts)
    mark = quote[0] * 3 if has_holes and "\n" in body else quote
    return f"{re.sub('[tT]', 'f', prefix)}{mark}{body}{mark}", at + len(quote)


def respelled(text: str) -> str:
    parts, at = [], 0
    while piece := PIECE.search(text, at):
        if piece["quote"]:
            before = text[at : piece.start()]
            code, at = string(text, piece.end(), piece["prefix"], piece["quote"])
            parts += [before, code]
        elif piece["generic"]:
            before = text[at : piece.end() - 1]
            code, at = bracketed(text, piece.end() - 1)
            parts += [before, "\\\n" * code.count("\n")]
        else:
            parts.append(text[at : piece.end()])
            at = piece.end()
    text = "".join(parts) + text[at:]
    for pattern, older in STATEMENTS:
        text = pattern.sub(older, text)
    return text
