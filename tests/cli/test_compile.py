import pytest

from widemargin.runtime.native import catalogue, libraries


@pytest.fixture
def one_loop(tmp_path, monkeypatch):
    """Leaves one loop in the catalogue, and no build of it."""
    chosen = [each for each in catalogue.all_variants() if each.name.endswith("sum_error")]
    monkeypatch.setattr(catalogue, "all_variants", lambda: chosen)
    monkeypatch.setattr(libraries, "SHIPPED", tmp_path / "nothing")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_it_builds_only_what_is_missing(widemargin, one_loop):
    assert "building 1 for" in widemargin("compile").out
    assert "already built" in widemargin("compile").out


def test_a_cache_that_cannot_be_kept_is_an_error(widemargin, one_loop, tmp_path):
    (tmp_path / "cache").touch()
    assert "cache" in widemargin("compile", fails=True).err
