import io
import os
import stat
from pathlib import Path

import pytest
from support.outside import posix_only

from widemargin.formats.files import atomic_output, open_input


def put(path, content=b"new"):
    with atomic_output(path) as file:
        file.write(content)


@pytest.mark.parametrize("failure", [ValueError, KeyboardInterrupt])
def test_a_failure_leaves_everything_as_it_was(failure):
    Path("old").write_text("old")
    for name in "old", "absent":
        with pytest.raises(failure), atomic_output(name) as file:
            file.write(b"new")
            file.flush()
            raise failure
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"old": "old"}


@posix_only
def test_links_and_permissions_are_kept():
    Path("plain").touch()
    put("real")
    assert Path("real").stat().st_mode == Path("plain").stat().st_mode
    Path("real").chmod(0o640)
    Path("link").symlink_to("real")
    put("link", b"newer")
    assert Path("link").is_symlink()
    assert (Path("real").read_text(), stat.S_IMODE(Path("real").stat().st_mode)) == ("newer", 0o640)


def test_a_file_that_may_not_be_written_is_not_replaced(monkeypatch):
    Path("old").write_text("old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permission bits do not bind root.
    with pytest.raises(PermissionError, match="old"):
        put("old")
    assert Path("old").read_text() == "old"


@posix_only
def test_a_pipe_is_written_to_and_stays_a_pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        put("pipe")
        assert reader.read() == b"new"
    assert Path("pipe").is_fifo()


def test_a_device_without_a_file_number_is_not_taken_for_standard_output(capfd, monkeypatch):
    """On Windows, NUL and the console both have device 0 and file number 0."""
    status = os.stat_result((stat.S_IFCHR, *[0] * 9))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "stat", lambda *_, **__: status)
        patch.setattr(os, "fstat", lambda _: status)
        put(os.devnull)
    assert capfd.readouterr().out == ""


@posix_only
def test_standard_output_is_added_to_even_when_it_is_a_file(capfd):
    print("before")
    put("/dev/stdout")
    assert capfd.readouterr().out == "before\nnew"


@pytest.mark.parametrize("name", ["out", "out.gz", "out.bz2", "out.xz"])
def test_what_is_written_through_a_text_wrapper_is_read_back(name):
    with atomic_output(name) as file, io.TextIOWrapper(file) as text:
        text.write("a" * 1000)
    with open_input(name) as file:
        assert file.read() == b"a" * 1000
    assert (Path(name).stat().st_size < 1000) == ("." in name)
