"""Random text gives a problem or a clear error, within a cap on time and memory.

WIDEMARGIN_FUZZ_FORMULAS=50000 runs that many; 10000:20000 runs a part of them.
"""

import collections
import faulthandler
import os
import random
import subprocess
import sys

import pytest

from widemargin.lagrange.reading.inputs import read_problem

SECONDS_EACH, MEMORY = 20, 2**31
NUMBERS = ["0", "1", "2", "3", "0.5", "99", "100", "1e39", "1e-39", "1_000", "pi", "9" * 39]
FUNCTIONS = ["sqrt", "exp", "log", "log2", "sin", "cos", "tan", "atan", "cosh", "tanh", "abs", "-"]
NOISE = [*"xe_.,;()[]^*/+-<>=!'\\$ \n\0²₁½ⁿ２π≤−\ud800", "**", "1e", "inf", "max(", "9" * 50]


def formula(choose, depth):
    kind = choose.randrange(6) if depth else 0
    if kind == 0:
        return choose.choice([*NUMBERS, *"xxxxyyz"])
    a, b = formula(choose, depth - 1), formula(choose, choose.randrange(depth))
    if kind == 1:
        return f"{choose.choice(FUNCTIONS)}({a})"
    if kind == 2:
        return choose.choice([f"max({a}, {b})", f"min({a}, {b})", f"({a})^({b})", f"({a})^2"])
    return f"({a}){choose.choice('++--**/')}({b})"


def damaged(choose, text):
    for _ in range(choose.choice([0, 0, 0, 1, 3])):
        start = choose.randrange(len(text) + 1)
        insert = choose.choice([*NOISE, text[start : start + 6] * 40])
        text = text[:start] + insert + text[start + choose.randrange(3) :]
    return text


def fuzz(seeds):
    outcomes = collections.Counter()
    for seed in seeds:
        choose = random.Random(seed)
        texts = [formula(choose, choose.randrange(7)), f"{formula(choose, 2)} <= x"]
        objective, constraint = (damaged(choose, text) for text in texts)
        print(seed, ascii(objective), ascii(constraint), flush=True)
        faulthandler.dump_traceback_later(SECONDS_EACH, exit=True)
        try:
            read_problem(objective, [constraint])
            outcomes["read"] += 1
        except ValueError as error:
            if not str(error).startswith(("cannot read", "a problem", "a formula")):
                assert "is ambiguous" in str(error)
            outcomes["refused"] += 1
    print(outcomes["read"], outcomes["refused"])


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_any_text_is_read_or_refused():
    size = os.environ.get("WIDEMARGIN_FUZZ_FORMULAS", "400")
    child = subprocess.run(
        [sys.executable, __file__, *size.split(":")],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    last = child.stdout.splitlines()[-1:]
    assert child.returncode == 0, (last, child.stderr[-2000:])
    read, refused = map(int, last[0].split())
    print(f"{read} read, {refused} refused")
    assert min(read, refused) > (read + refused) / 10


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    fuzz(range(*map(int, sys.argv[1:])))
