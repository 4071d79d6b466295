"""The types that an entry point's annotations declare."""

import itertools
from collections.abc import Callable
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    TypeAlias,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np


class ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    ndim: int = 1
    written: bool = False


class TupleType(NamedTuple):
    #: `tuple`, or the class of a named tuple.
    cls: Any
    fields: dict[str, "Type"]


#: The other types are `int`, `float`, `bool` and `NoneType`, and `object` for a callback.
Type: TypeAlias = ArrayType | TupleType | type
#: The positions that lead from the arguments to one value.
Place: TypeAlias = tuple[int, ...]


class Signature(NamedTuple):
    arguments: TupleType
    result: Type
    #: For each union, its first place, and the dtype or class that this signature has there.
    choices: dict[Place, Any]


def signatures_of(function: Callable[..., Any]) -> list[Signature]:
    """Return one signature for each way to choose the members of the unions."""
    hints = get_type_hints(function, include_extras=True)
    result = _Reader({}).read(hints.pop("return"), ())
    survey = _Reader({})
    survey.read_tuple(tuple, hints, ())
    signatures = []
    for members in itertools.product(*map(get_args, survey.members)):
        reader = _Reader(dict(zip(survey.members, members, strict=True)))
        signatures.append(Signature(reader.read_tuple(tuple, hints, ()), result, reader.choices))
    return signatures


class _Reader:
    """Reads annotations, taking for each union the given member, or else its first."""

    def __init__(self, members: dict[Any, Any]) -> None:
        self.members = members
        self.places: dict[Any, Place] = {}
        self.choices: dict[Place, Any] = {}

    def read(self, hint: Any, place: Place, **properties: Any) -> Type:
        origin, parts = get_origin(hint), get_args(hint)
        if origin is Annotated and parts[1] == "callback":
            return object
        if origin is Annotated:
            pairs = [("dtype", note) if isinstance(note, np.dtype) else note for note in parts[1:]]
            return self.read(parts[0], place, **properties, **dict(pairs))
        if origin in (Union, UnionType):
            member: Any = self.read(self.members.setdefault(hint, parts[0]), place, **properties)
            if self.places.setdefault(hint, place) == place:
                self.choices[place] = member.dtype if isinstance(member, ArrayType) else member.cls
            return member  # type: ignore[no-any-return]
        if origin is tuple:
            return self.read_tuple(tuple, {str(n): part for n, part in enumerate(parts)}, place)
        if hasattr(hint, "_fields"):
            fields = get_type_hints(hint, include_extras=True)
            return self.read_tuple(hint, fields, place, **properties)
        if hint in (int, float, bool, NoneType):
            return hint  # type: ignore[no-any-return]
        if parts and "dtype" not in properties:  # NDArray[x] is ndarray[shape, dtype[x]].
            (element,) = get_args(parts[-1]) or parts[-1:]
            if element is not Any:
                properties["dtype"] = np.dtype(element)
        if "dtype" not in properties:
            raise TypeError(f"An entry point cannot take or return {hint}.")
        return ArrayType(**properties)

    def read_tuple(
        self, cls: Any, hints: dict[str, Any], place: Place, **properties: Any
    ) -> TupleType:
        types = [
            self.read(hint, (*place, n), **properties) for n, hint in enumerate(hints.values())
        ]
        return TupleType(cls, dict(zip(hints, types, strict=True)))
