"""Reads the `K=V` lines that a phase wrote to $PHASEGATE_OUTPUT."""

import json
import re
from collections.abc import Sequence

from phasegate.agent.process.masking import mask

FILE_LIMIT = 256 * 1024
VALUES_LIMIT = 32 * 1024


def read_outputs(data: bytes, secrets: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The outputs, and the names of those that masking changed. A ValueError quotes nothing of the file."""
    if len(data) > FILE_LIMIT:
        raise ValueError(f"$PHASEGATE_OUTPUT is over {FILE_LIMIT} bytes. Pass large values as files.")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ValueError("$PHASEGATE_OUTPUT is not UTF-8. Write it as UTF-8.") from None
    outputs, changed, written = {}, [], set(_lines(text))
    for number, line in enumerate(_lines(mask(text, secrets)), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        pair = re.fullmatch(r"\s*(?:export +)?([A-Za-z_]\w*)(?: += *|=)([^\0]*)", line, re.ASCII)
        if not pair:
            raise ValueError(f"line {number} of $PHASEGATE_OUTPUT is not NAME=value. Write one such pair a line.")
        if pair[1].startswith("PHASEGATE_"):
            raise ValueError(f"line {number} of $PHASEGATE_OUTPUT sets a PHASEGATE_ name. Choose another.")
        outputs[pair[1]] = pair[2]
        changed += [pair[1]] if line not in written else []
    if len(ascii(outputs)) > VALUES_LIMIT:
        raise ValueError("the values in $PHASEGATE_OUTPUT are too large. Pass large values as files.")
    return outputs, changed


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text)
