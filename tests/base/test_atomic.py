import errno
import os
import stat
from pathlib import Path

import pytest

from skbiofuse.base import group_atomic_writes, open_atomic

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes and links")


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out.txt").write_text("old")
    return tmp_path / "out.txt"


def write_text(path, text, **options):
    with open_atomic(path, **options) as file:
        file.write(text)


def test_file_changes_only_when_the_block_ends(path):
    with open_atomic(path) as file:
        file.write("Łukasz\n")
        file.flush()
        assert path.read_text() == "old"
    assert path.read_bytes() == "Łukasz\n".encode()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_failed_write_leaves_the_file_unchanged(path, error):
    with pytest.raises(type(error)) as raised, open_atomic(path, "wb") as file:
        file.write(b"partial")
        raise error
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]
    assert not isinstance(error, OSError) or raised.value.filename == str(path)


def test_missing_directory_error_names_the_target(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        write_text(tmp_path / "absent" / "out.txt", "new")
    assert raised.value.filename == str(tmp_path / "absent" / "out.txt")


def test_group_replaces_all_files_or_none(path):
    second_path = path.with_name("second.txt")
    with pytest.raises(RuntimeError), group_atomic_writes():
        with group_atomic_writes():
            write_text(path, "new")
        write_text(second_path, "new")
        raise RuntimeError
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]
    with group_atomic_writes():
        write_text(path, "new")
        write_text(second_path, "new")
    assert path.read_text() == second_path.read_text() == "new"


def test_replacement_is_retried_while_a_reader_blocks_it(path, monkeypatch):
    replace, errors = Path.replace, [PermissionError()]

    def replace_after_errors(source, target):
        if errors:
            raise errors.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_after_errors)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    write_text(path, "new")
    errors += [PermissionError()] * 100
    with pytest.raises(PermissionError, match="has the file open"):
        write_text(path, "newer")
    assert path.read_text() == "new"
    assert list(path.parent.iterdir()) == [path]


def test_orphaned_temporary_file_is_deleted_only_under_a_lock(path):
    orphan = path.with_name(".out.txt.0123abcd.partial")
    orphan.touch()
    write_text(path, "new")
    assert orphan.exists()
    write_text(path, "new", lock_held=True)
    assert not orphan.exists()


@posix_only
def test_permissions_and_symbolic_links_are_kept(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o640)
    write_text(link, "new")
    assert link.is_symlink() and path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    write_text(path, "secret", owner_only=True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@posix_only
def test_pipe_is_written_directly(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(pipe, "new")
        assert reader.read() == "new"
