"""Every variant of every entry point, for those who build them all."""

import importlib
from pathlib import Path

from widemargin.runtime.native.entry_points import Variant
from widemargin.runtime.native.registry import ENTRY_POINTS

_PACKAGE = Path(__file__).parents[2]


def all_variants() -> list[Variant]:
    modules = [
        ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts)
        for path in sorted(_PACKAGE.rglob("*.py"))
        if b"\n@entry_point" in path.read_bytes()
    ]
    for module in modules:
        importlib.import_module(module)
    entries = [entry for entry in ENTRY_POINTS.values() if entry.function.__module__ in modules]
    return [variant for entry in entries for variant in entry.variants]
