from compatibility.surface import RECORD, surface


def test_nothing_public_has_gone_or_changed():
    assert not set(RECORD.read_text().splitlines()) - surface()


def test_nothing_has_become_public_unnoticed():
    assert not surface() - set(RECORD.read_text().splitlines()), "Run compatibility/surface.py."
