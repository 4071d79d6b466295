"""An entry point's way from a call to the machine code for its types."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.runtime.native.signatures import Place, Signature, TupleType, signatures_of


class Variant:
    """An entry point with one signature. It has a library of its own, loaded at its first call."""

    def __init__(self, function: Callable[..., Any], signature: Signature) -> None:
        self.function, self.signature = function, signature
        choices = [getattr(choice, "__name__", choice) for choice in signature.choices.values()]
        self.name = ".".join(map(str, [function.__module__, function.__name__, *choices]))

    @cached_property
    def run(self) -> Callable[[tuple[Any, ...]], Any]:
        from widemargin.runtime.native.libraries import load

        wrapper, result = load(self), self.signature.result
        if isinstance(result, TupleType) and result.cls is not tuple:
            return lambda arguments: _named(result, wrapper(arguments))
        return wrapper


def _named(kind: TupleType, values: tuple[Any, ...]) -> Any:
    """Machine code returns plain tuples."""
    pairs = zip(kind.fields.values(), values, strict=True)
    return kind.cls._make([_named(k, v) if isinstance(k, TupleType) else v for k, v in pairs])


class EntryPoint:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    @cached_property
    def variants(self) -> list[Variant]:
        return [Variant(self.function, signature) for signature in signatures_of(self.function)]

    @cached_property
    def run(self) -> Callable[[tuple[Any, ...]], Any]:
        """Takes the tuple of arguments. The variant's wrapper checks every one of them."""
        first = self.variants[0]
        places = sorted({place for each in self.variants for place in each.signature.choices})
        if not places:
            return first.run
        by_choices = {
            tuple(map(each.signature.choices.get, places)): each for each in self.variants
        }

        def choose_and_run(arguments: tuple[Any, ...]) -> Any:
            choices = tuple([_choice(arguments, place) for place in places])
            return by_choices.get(choices, first).run(arguments)

        return choose_and_run


def _choice(value: Any, place: Place) -> Any:
    for position in place:
        if not isinstance(value, tuple) or position >= len(value):
            return None  # It belongs to another member of a union.
        value = value[position]
    return value.dtype if isinstance(value, np.ndarray) else type(value)
