"""The files on one side of a change: a folder, a commit, or either with some files replaced."""

import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path

from phasegate.errors import UserError
from phasegate.impact.change.git import Git
from phasegate.impact.languages import in_migration_folder, kind_of
from phasegate.impact.text import decode

LARGEST_SOURCE = 2**20
LARGEST_FILE = 32 * 2**20  # Lock files may be this large.
OPAQUE = b"\0"  # Stands for content that is not read: a link, a submodule, a binary in a diff.
FOREIGN_FOLDERS = ("node_modules", "site-packages", ".venv", "venv", "__pycache__", ".git", ".tox")
FOREIGN = re.compile(rf"(?:^|/)(?:{'|'.join(map(re.escape, FOREIGN_FOLDERS))})/|^vendor/")
GENERATED_NAME = re.compile(r"\.(?:min|bundle)\.[cm]?js$|_pb2(?:_grpc)?\.pyi?$|\.pb\.go$|\.generated\.\w+$")
GENERATED_MARK = re.compile(
    r"^\W*(?:#|//|/\*|\*|\"\"\").*(?:@generated|generated.*do not (?:edit|modify)|do not edit.*generated"
    r"|(?:file|code) (?:is|was) (?:auto-?|automatically )generated|^\W*auto-?generated)",
    re.I | re.M,
)


class Tree(ABC):
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = frozenset(paths)
        self.texts: dict[str, str] = {}

    @abstractmethod
    def fetch(self, paths: list[str]) -> Iterable[bytes]:
        """The content of each file, up to one byte more than LARGEST_FILE."""

    def load(self, paths: Iterable[str]) -> None:
        missing = [path for path in dict.fromkeys(paths) if path in self.paths and path not in self.texts]
        if missing:
            self.texts.update(zip(missing, map(decode, self.fetch(missing)), strict=True))

    def text(self, path: str | None) -> str:
        """Empty for a file that is not there."""
        if path is not None and path not in self.texts:
            self.load([path])
        return self.texts.get(path or "", "")

    def why_skipped(self, path: str) -> str:
        """Empty for a file that is worth reading."""
        if FOREIGN.search(path):
            return "third-party code"
        text, kind = self.text(path), kind_of(path)
        limit = LARGEST_FILE if kind == "manifest" else LARGEST_SOURCE
        if len(text) > limit:
            return f"larger than {limit >> 20} MiB"
        if "\0" in text[:8000] and (kind != "code" or text.count("\0") * 1000 > len(text)):
            return "binary, unreadable, a link or a submodule"
        if kind != "code" or in_migration_folder(path):
            return ""
        head = "\n".join(text[:600].split("\n")[:6])
        is_marked = "generated" in head.lower() and GENERATED_MARK.search(head)
        is_minified = path.endswith("js") and len(text) > 5000 and len(text) > 500 * text.count("\n")
        return "generated" if is_marked or is_minified or GENERATED_NAME.search(path) else ""


class Folder(Tree):
    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        super().__init__(paths)
        self.root = root

    def fetch(self, paths: list[str]) -> Iterable[bytes]:
        for path in paths:
            try:
                name = f"{self.root}/{path}"
                status = os.lstat(name)
                if not stat.S_ISREG(status.st_mode):
                    yield OPAQUE
                    continue
                with open(name, "rb") as file:
                    yield file.read(min(status.st_size, LARGEST_FILE) + 1)
            except OSError:
                yield OPAQUE


class Commit(Tree):
    def __init__(self, git: Git, commit: str) -> None:
        self.git = git
        entries = (entry.partition("\t") for entry in git.fields("ls-tree", "-r", "-z", "--full-tree", commit))
        self.entries = {path: header.split() for header, _, path in entries}
        super().__init__(self.entries)

    def fetch(self, paths: list[str]) -> Iterable[bytes]:
        blobs = {path: self.entries[path][2] for path in paths if self.entries[path][0].startswith("100")}
        output = self.git.run("cat-file", "--batch", given="".join(f"{blob}\n" for blob in blobs.values()).encode())
        offset = 0
        for path in paths:
            if path not in blobs:
                yield OPAQUE
                continue
            start = output.index(b"\n", offset) + 1
            size = output[offset:start].split()[-1]
            if not size.isdigit():
                raise UserError(f"git lacks the content of {path!r}. Fetch it, or use a full clone.")
            offset = start + int(size) + 1
            yield output[start : start + min(int(size), LARGEST_FILE + 1)]


class Overlay(Tree):
    def __init__(self, under: Tree, replaced: Mapping[str, str | None]) -> None:
        texts = {path: text for path, text in replaced.items() if text is not None}
        super().__init__((under.paths - replaced.keys()) | texts.keys())
        self.under, self.texts = under, {path: text for path, text in under.texts.items() if path in self.paths} | texts

    def fetch(self, paths: list[str]) -> Iterable[bytes]:
        return self.under.fetch(paths)


def working_tree(git: Git) -> tuple[Folder, list[str]]:
    """The files that git tracks or would track, and those among them that it does not track yet."""
    entries = git.fields("ls-files", "-z", "-t", "--cached", "--deleted", "--others", "--exclude-standard")
    absent = {entry[2:] for entry in entries if entry[0] == "R"}
    absent |= {entry[2:] for entry in entries if entry[0] == "S" and not os.path.lexists(git.folder / entry[2:])}
    untracked = [entry[2:].rstrip("/") for entry in entries if entry[0] == "?" and not FOREIGN.search(entry[2:])]
    return Folder(git.folder, {entry[2:] for entry in entries if entry[0] != "?"}.union(untracked) - absent), untracked


def plain_folder(root: Path) -> Folder:
    paths: list[str] = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name not in FOREIGN_FOLDERS]
        paths += (Path(folder, name).relative_to(root).as_posix() for name in names)
    return Folder(root, paths)
