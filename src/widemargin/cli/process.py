"""Settings for a process that runs one command and exits."""

import atexit
import gc

_OBJECTS_PER_COLLECTION = 500_000


def collect_garbage_seldom() -> None:
    """Skip the collections that would scan NumPy, SciPy and Numba as they load, and at exit."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
