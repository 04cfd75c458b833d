"""What must hold for a line to run, found by indentation."""

import re
from typing import NamedTuple

FURTHEST = 80
NO_CLUE = {"if", "elif", "not", "is", "none", "null", "and", "or", "in", "self", "this", "isinstance", "len", "except"}
NO_CLUE |= {"true", "false", "as", "else", "cls", "raise", "throw", "new"}
UNSET = re.compile(r"if (not [\w.]+|[\w.]+ is (None|False)):")
WORD = re.compile(r"[A-Za-z]\w*[A-Za-z0-9]")


class Branches(NamedTuple):
    kinds: list[str]  # if, unset (taken when an option is left out), else, except, raise or inline.
    words: tuple[str, ...]


def branches(lines: list[str], line: int) -> Branches:
    code = lines[line - 1].lstrip()
    kinds, conditions, indent = [], [], len(lines[line - 1]) - len(code)
    if code.startswith(("raise ", "throw ")):
        kinds.append("raise")
        conditions.append(code.partition("(")[0])
    for text in reversed(lines[max(0, line - FURTHEST) : line - 1]):
        code = text.lstrip()
        if len(text) - len(code) < indent and code[:1] not in ("", ")", "#"):
            indent = len(text) - len(code)
            if code.startswith(("def ", "async def ", "class ", "function ", "async function ", "func ")):
                break
            if code.startswith(("if ", "elif ", "} else if ", "case ")):
                kinds.append("unset" if UNSET.match(code) else "if")
                conditions.append(code)
            elif code.startswith(("else", "} else")):
                kinds.append("else")
            elif code.startswith(("except", "} catch")):
                kinds.append("except")
                conditions.append(code)
            elif code.startswith(("raise ", "throw ")):
                kinds.append("raise")
                conditions.append(code.partition("(")[0])
    if " if " in (own := lines[line - 1]).lstrip():
        kinds.append("inline")
        conditions.append(own.partition(" if ")[2].partition(" else ")[0])
    found = dict.fromkeys(WORD.findall(" ".join(conditions)))
    return Branches(kinds, tuple(word for word in found if word.lower() not in NO_CLUE))
