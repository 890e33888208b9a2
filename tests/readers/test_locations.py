import uuid

import fsspec
import pytest
from helpers import write_file

from wellscope.errors import InputError
from wellscope.readers.locations import fingerprint_file, is_reachable, read_bytes, resolve_location, walk_directory


@pytest.fixture(params=["local", "remote"])
def root(request, tmp_path):
    """A directory of three files, on disk or in fsspec's in-memory file system."""
    directory = str(tmp_path.resolve()) if request.param == "local" else f"memory://{uuid.uuid4().hex}"
    for path in ("a.txt", "one/b.txt", "two/c.txt"):
        with fsspec.open(f"{directory}/{path}", "wb") as file:
            file.write(path.encode())
    return directory


def test_resolve_location_separates_directory_and_file(root):
    assert resolve_location(root + "/") == (root, None)
    assert resolve_location(f"{root}/a.txt") == (root, "a.txt")


def test_resolve_location_rejects_missing_path(root):
    with pytest.raises(InputError, match="absent"):
        resolve_location(f"{root}/absent")


def test_read_bytes(root):
    assert read_bytes(f"{root}/one/b.txt") == b"one/b.txt"


def test_walk_directory_skips_removed_subdirectories(root):
    paths = []
    for prefix, subdirectories, file_names in walk_directory(root):
        subdirectories[:] = [name for name in subdirectories if name != "two"]
        paths += [prefix + name for name in file_names]
    assert paths == ["a.txt", "one/b.txt"]


def test_walk_directory_terminates_on_link_cycle(tmp_path):
    write_file(tmp_path / "one/a.txt", "a")
    try:
        (tmp_path / "one/cycle").symlink_to(tmp_path, target_is_directory=True)
    except OSError:
        pytest.skip("This account cannot create symbolic links.")
    assert [contents.prefix for contents in walk_directory(str(tmp_path))] == ["", "one/"]


def test_fingerprint_changes_with_nested_file(tmp_path):
    write_file(tmp_path / "one/a.txt", "a")
    original = fingerprint_file(str(tmp_path))
    assert fingerprint_file(str(tmp_path)) == original
    write_file(tmp_path / "one/a.txt", "ab")
    assert fingerprint_file(str(tmp_path)) != original


def test_is_reachable_requires_nonempty_directory(tmp_path):
    assert not is_reachable(str(tmp_path / "absent"))
    assert not is_reachable(str(tmp_path))
    write_file(tmp_path / "a.txt", "a")
    assert is_reachable(str(tmp_path))
