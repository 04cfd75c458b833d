"""Uploads the files that a phase's `artifacts` name."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from phasegate.agent.transfer import storage
from phasegate.aws.clients import AWS_ERRORS
from phasegate.pipeline import globs

MAX_FILES = 10_000


def find(root: Path, patterns: Sequence[str]) -> Iterator[str]:
    """Plain files only: a symlink could lead out of the workspace."""
    for parent, folders, files in os.walk(root):
        at = Path(parent).relative_to(root)
        folders[:] = sorted(f for f in folders if any(globs.may_hold_match(g, (at / f).as_posix()) for g in patterns))
        for name in (at / file for file in sorted(files)):
            plain = (root / name).is_file() and not (root / name).is_symlink()
            if plain and any(globs.matches(glob, name.as_posix()) for glob in patterns):
                yield name.as_posix()


def upload(
    root: Path, names: Iterator[str], bucket: str, prefix: str, abandon: Callable[[], bool]
) -> tuple[int, list[str]]:
    """Returns how many files were stored, and warnings."""
    chosen = list(islice(names, MAX_FILES + 1))
    failures: list[str] = []

    def put(name: str) -> bool:
        if len(failures) >= 5:
            return False
        try:
            with (root / name).open("rb") as file, storage.Upload(bucket, prefix + name, abandon) as target:
                shutil.copyfileobj(file, target, 1 << 18)
        except (*AWS_ERRORS, OSError, UnicodeError, storage.Abandoned) as error:
            failures.append(f"{name!a}: {error or 'no time was left'}")
            return False
        return True

    with ThreadPoolExecutor(4) as pool:
        count = sum(pool.map(put, chosen[:MAX_FILES]))
    warnings = [f"only {count} of {len(chosen)} artifacts were stored. {failures[0]}"] if failures else []
    if len(chosen) > MAX_FILES:
        warnings.append(f"only the first {MAX_FILES} artifacts were stored. Pack them into an archive.")
    return count, warnings
