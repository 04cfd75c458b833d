"""Reads text as people save it, and shows it without letting it act."""

import re
import sys
from pathlib import Path

from phasegate.errors import UserError

LARGEST_INPUT = 256 * 2**20


def decode(data: bytes) -> str:
    """UTF-8, with plain line feeds. Any other byte is spelt out, so that a change to it still shows."""
    text = data.decode("utf-8-sig", "backslashreplace")
    if "\r" in text:
        text = re.sub(r"\r+\n", "\n", text).replace("\r", " " if "\n" in text else "\n")
    return text


def input_text(option: str, data: bytes) -> str:
    if b"\0" in data[:8]:
        raise UserError(f"{option}: this is not UTF-8 text. Save it as UTF-8, not as UTF-16.")
    return decode(data)


def read_input(option: str, name: str) -> bytes:
    """The file that an option names, or standard input for `-`."""
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) if name == "-" else Path(name).open("rb") as file:
            data = file.read(LARGEST_INPUT + 1)
    except OSError as error:
        raise UserError(f"{option}: cannot read {name!r}: {error.strerror}. Give the path of a file.") from None
    if len(data) > LARGEST_INPUT:
        raise UserError(f"{option}: {name!r} is larger than {LARGEST_INPUT >> 20} MiB. Give a smaller file.")
    return data


def printable(text: str) -> str:
    """Spells out control characters, so that a name cannot move the cursor or start a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def words(text: str) -> list[str]:
    """The lower-case words of identifiers, in any style of writing them."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", text)]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
