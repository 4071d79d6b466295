"""What the decorators in `runtime.loops` have marked."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from widemargin.runtime.native.entry_points import EntryPoint


class Helper(NamedTuple):
    source: Callable[..., Any]
    inline: bool
    reorder: bool


#: All that a loop may call, which includes the entry points.
HELPERS: dict[Callable[..., Any], Helper] = {}
ENTRY_POINTS: dict[Callable[..., Any], "EntryPoint"] = {}
