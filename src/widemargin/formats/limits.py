"""How much an input may ask for. More is refused before memory is set aside for it."""

#: The largest feature index. One dense row this wide takes 128 MiB.
MAX_FEATURES = 2**24
#: This many classes make half a million pairs, each with its own problem.
MAX_CLASSES = 1000


def check_class_count(count: int, source: object, remedy: str) -> None:
    if count > MAX_CLASSES:
        raise ValueError(
            f"{source} has {count:,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            f"{remedy}"
        )
