"""Packs a workspace's paths into a tar stream, and unpacks one without writing outside a folder."""

import hashlib
import os
import stat
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import IO

_HOLE = bytes(4096)


class UnsafePath(OSError):
    pass


def fingerprint(root: Path, paths: Sequence[str]) -> str:
    """Changes when any file does. It reads no contents: the kernel moves a file's ctime on every write."""
    digest = hashlib.sha256(repr(list(paths)).encode())
    for name, found in _walk(root, paths):
        times = () if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        digest.update(repr((name, found.st_mode, times)).encode())
    return digest.hexdigest()


def size(root: Path, paths: Sequence[str]) -> int:
    """About what `pack` would write."""
    return sum(min(found.st_size, found.st_blocks * 512) for _, found in _walk(root, paths))


def pack(root: Path, paths: Sequence[str], sink: IO[bytes]) -> None:
    """Keeps folders, files and symlinks, with modes and times. Sockets, pipes and devices are left out."""
    with tarfile.open(fileobj=sink, mode="w|", bufsize=1 << 18, format=tarfile.PAX_FORMAT) as tar:
        for name, found in _walk(root, paths):
            member = tarfile.TarInfo(name)
            member.mode, member.mtime = stat.S_IMODE(found.st_mode), found.st_mtime
            if stat.S_ISREG(found.st_mode):
                member.size = found.st_size
                with (root / name).open("rb") as file:
                    tar.addfile(member, file)
            elif stat.S_ISLNK(found.st_mode):
                member.type, member.linkname = tarfile.SYMTYPE, os.readlink(root / name)
                tar.addfile(member)
            elif stat.S_ISDIR(found.st_mode):
                member.type = tarfile.DIRTYPE
                tar.addfile(member)
            tar.members.clear()  # type: ignore[attr-defined]  # or memory grows with the number of files


def unpack(source: IO[bytes], root: Path) -> list[tuple[str, int, float]]:
    """Unpacks into an empty folder. Returns the folders' modes and times, for `finish_folders`.

    tarfile's `data` filter would refuse the absolute symlinks that a virtual environment has. Here a link may point
    anywhere, and nothing is ever written through one.
    """
    folders = []
    with tarfile.open(fileobj=source, mode="r|", bufsize=1 << 18) as tar:
        while member := tar.next():
            target = inside(root, member.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if member.isdir() and not target.is_symlink():
                target.mkdir(exist_ok=True)
                folders.append((member.name, member.mode & 0o7777, float(member.mtime)))
            elif member.issym():
                target.symlink_to(member.linkname)
            elif member.isreg() and (content := tar.extractfile(member)):
                with target.open("xb") as file:  # "x" refuses a name that is taken, by a symlink too
                    _write_sparse(content, file)
                target.chmod(member.mode & 0o7777)
                os.utime(target, (member.mtime, member.mtime))
            else:
                raise UnsafePath(f"the archive's {member.name!r} is not a plain file, folder or symlink")
            tar.members.clear()  # type: ignore[attr-defined]
    return folders


def finish_folders(root: Path, folders: list[tuple[str, int, float]]) -> None:
    """Comes last, because a folder may be read-only."""
    for name, mode, mtime in reversed(folders):
        folder = inside(root, name)
        if folder.is_dir() and not folder.is_symlink():
            os.utime(folder, (mtime, mtime))
            folder.chmod(mode)


def inside(root: Path, name: str) -> Path:
    """`root / name`, if no step on the way there leaves `root` or is a symlink."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise UnsafePath(f"{name!r} is outside the workspace")
    if any((root / parent).is_symlink() for parent in path.parents[:-1]):
        raise UnsafePath(f"{name!r} is behind a symlink")
    return root / path


def _write_sparse(content: IO[bytes], file: IO[bytes]) -> None:
    """Blocks of zeros become holes."""
    while chunk := content.read(1 << 18):
        size = len(_HOLE) if _HOLE in chunk and chunk != bytes(len(chunk)) else len(chunk)
        for block in (chunk[start : start + size] for start in range(0, len(chunk), size)):
            if block == bytes(len(block)):
                file.seek(len(block), os.SEEK_CUR)
            else:
                file.write(block)
    file.truncate()


def _walk(root: Path, paths: Sequence[str]) -> Iterator[tuple[str, os.stat_result]]:
    pending = [path for path in reversed(paths) if os.path.lexists(inside(root, path))]
    while pending:
        name = pending.pop()
        found = os.lstat(root / name)
        yield name, found
        if stat.S_ISDIR(found.st_mode):
            pending += [f"{name}/{child}" for child in sorted(os.listdir(root / name), reverse=True)]
