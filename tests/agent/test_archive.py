import gzip
import io
import os
import tarfile
from pathlib import Path

import pytest

from phasegate.agent.home import archive
from phasegate.agent.home.plain import remove


def test_a_round_trip_keeps_modes_times_links_and_odd_names(tmp_path):
    source, target = tmp_path / "source", tmp_path / "target"
    (source / "d/empty").mkdir(parents=True)
    target.mkdir()
    odd = source / os.fsdecode(b"d/\xff \n")
    odd.write_text("x")
    odd.chmod(0o751)
    os.utime(odd, (1e9, 1e9))
    os.link(odd, source / "d/hard")
    (source / "d/link").symlink_to("/etc")
    os.mkfifo(source / "d/pipe")
    (source / "d").chmod(0o555)
    packed = io.BytesIO()
    archive.pack(source, ["d", "absent"], packed)
    packed.seek(0)
    archive.finish_folders(target, archive.unpack(packed, target))

    copy = target / "d" / odd.name
    assert sorted(os.listdir(target / "d")) == sorted(["empty", "hard", "link", odd.name])
    assert (copy.read_text(), copy.stat().st_mode & 0o777, copy.stat().st_mtime) == ("x", 0o751, 1e9)
    assert (os.readlink(target / "d/link"), (target / "d").stat().st_mode & 0o777) == ("/etc", 0o555)
    remove(target)
    assert not target.exists()


@pytest.mark.parametrize(
    "members",
    [
        [("../outside/x", tarfile.REGTYPE, "")],
        [("{outside}/x", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "{outside}"), ("link/x", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "{outside}/x"), ("link", tarfile.REGTYPE, "")],
        [("link", tarfile.SYMTYPE, "{outside}"), ("link", tarfile.DIRTYPE, "")],
        [("hard", tarfile.LNKTYPE, "{outside}/x")],
        [("device", tarfile.CHRTYPE, "")],
    ],
)
def test_an_archive_cant_write_outside(tmp_path, members):
    outside, root, packed = tmp_path / "outside", tmp_path / "root", io.BytesIO()
    outside.mkdir()
    root.mkdir()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, kind, link in members:
            member = tarfile.TarInfo(name.format(outside=outside))
            member.type, member.linkname = kind, link.format(outside=outside)
            tar.addfile(member)
    packed.seek(0)
    with pytest.raises(OSError):
        archive.unpack(packed, root)
    assert list(outside.iterdir()) == []


def test_the_fingerprint_sees_a_change_of_mode_and_a_removal(tmp_path):
    (tmp_path / "a").write_text("1")
    seen = [archive.fingerprint(tmp_path, ["."]), archive.fingerprint(tmp_path, ["."])]
    (tmp_path / "a").chmod(0o700)
    seen.append(archive.fingerprint(tmp_path, ["."]))
    (tmp_path / "a").unlink()
    seen.append(archive.fingerprint(tmp_path, ["."]))
    assert seen[0] == seen[1] and len(set(seen)) == 3


def test_a_checkpoint_in_format_1_restores(tmp_path):
    with gzip.open(Path(__file__).with_name("formats") / "checkpoint-1.tar.gz") as packed:
        archive.unpack(packed, tmp_path)
    assert ((tmp_path / "data/link").read_text(), (tmp_path / "data/file").stat().st_mode & 0o777) == ("work\n", 0o750)


@pytest.mark.parametrize("data_at", [[], [0], [5_000_001, 19_999_990], range(0, 20_000_000, 200_000)])
def test_a_sparse_file_is_restored_sparse(tmp_path, data_at):
    (tmp_path / "to").mkdir()
    with (tmp_path / "disk").open("wb") as file:
        file.truncate(20_000_000)
        for offset in data_at:
            os.pwrite(file.fileno(), b"data", offset)
    archive.pack(tmp_path, ["disk"], packed := io.BytesIO())
    packed.seek(0)
    archive.unpack(packed, tmp_path / "to")
    assert (tmp_path / "to/disk").read_bytes() == (tmp_path / "disk").read_bytes()
    assert (tmp_path / "to/disk").stat().st_blocks * 512 < 1_000_000
