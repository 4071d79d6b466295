"""How much an input may ask for. More is refused before memory is set aside for it."""

#: The largest feature index. One dense row this wide takes 128 MiB.
MAX_FEATURES = 2**24
#: The widest sparse model that goes into a format with a place for every feature.
MAX_SPARSE_WIDTH = 2**20
#: This many classes make half a million pairs, each with its own problem.
MAX_CLASSES = 1000
#: The characters in a line of a text file.
MAX_LINE = 2**26


def long_line(path: object) -> ValueError:
    return ValueError(f"{path} has a line longer than the limit of {MAX_LINE:,} characters.")


def check_sparse_width(n_features: int, n_used: int, destination: str, remedy: str) -> None:
    if n_features > max(MAX_SPARSE_WIDTH, 4 * n_used):
        raise ValueError(
            f"The model is too wide for {destination}: it has {n_features:,} features, mostly "
            f"unused, and the limit is {MAX_SPARSE_WIDTH:,}. Renumber the features, or {remedy}."
        )


def check_class_count(count: int, source: object, remedy: str) -> None:
    if count > MAX_CLASSES:
        raise ValueError(
            f"{source} has {count:,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            f"{remedy}"
        )
