"""The public surface as lines of text. Run this file to record additions to it."""

import argparse
import dataclasses
import inspect
import sys
from importlib import import_module
from pathlib import Path

import widemargin
from widemargin import explain, lagrange

RECORD = Path(__file__).with_name("surface.txt")
COMMANDS = (
    "demo",
    "train",
    "predict",
    "evaluate",
    "tune",
    "explain",
    "convert",
    "lagrange",
    "compile",
)


def parameters(name, function):
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name}({place}: {parameter.name}{default})"


def members(name, kind):
    settings = inspect.signature(kind).parameters if hasattr(kind, "get_params") else {}
    if dataclasses.is_dataclass(kind) and not settings:
        yield from (f"{name}.{f.name}" for f in dataclasses.fields(kind) if f.name[0] != "_")
    yield from (f"{name}.{field}" for field in getattr(kind, "_fields", ()))
    for base in kind.__mro__:
        if base.__module__.startswith("widemargin"):
            for member in vars(base):
                if member.startswith(("_", "set_")) or member in settings:
                    continue
                value = getattr(kind, member, None)
                is_method = inspect.isfunction(value)
                yield from (
                    parameters(f"{name}.{member}", value) if is_method else [f"{name}.{member}"]
                )


def results():
    """One of each object that a public function returns, named by the way to get it."""
    X, y = [[3, 3], [4, 3], [1, 1]], [1, 1, -1]
    run = explain.trace(widemargin.SVC(solver="platt"), X, y)
    flat = widemargin.SVC(gamma=1e-9).fit(X, y)
    return {
        "load(table model)": widemargin.load(RECORD.with_name("version-1") / "table.wm"),
        "explain.check()": explain.check(X, y, [0, 0, 0], 0),
        "explain.compare()": explain.compare(run.model, flat, X, y),
        "explain.contributions()": explain.contributions(flat, X, X),
        "explain.diagnose()[0]": explain.diagnose(flat, X, y)[0],
        "explain.samples()": explain.samples(run.model, X, y),
        "explain.step()": explain.step(X, y, [0, 0, 0], 0, 0, 2),
        "explain.trace()": run,
        "explain.trace(textbook).steps[0]": run.steps[0],
        "explain.trace(auto).steps[0]": explain.trace(widemargin.SVC(), X, y).steps[0],
    }


def flags(command):
    parser = argparse.ArgumentParser(add_help=False)
    import_module(f"widemargin.cli.commands.{command}").add_arguments(parser)
    for position, action in enumerate(a for a in parser._actions if not a.option_strings):
        yield f"widemargin {command} {position}: {action.dest}"
    for action in parser._actions:
        for flag in action.option_strings:
            yield f"widemargin {command} {flag} (default {action.default!r})"
            yield from (f"widemargin {command} {flag} {choice}" for choice in action.choices or ())


def surface():
    lines = {line for command in COMMANDS for line in flags(command)}
    for module in widemargin, explain, lagrange:
        for public in module.__all__:
            name, value = f"{module.__name__}.{public}", getattr(module, public)
            if inspect.isclass(value):
                lines.update([name, *members(name, value)])
            if not inspect.isclass(value) or hasattr(value, "fit"):
                lines.update(parameters(name, value))
    for way, result in results().items():
        attributes = (key for key in getattr(result, "__dict__", ()) if key[0] != "_")
        lines.update(f"widemargin.{way}.{key}" for key in attributes)
        lines.update(members(f"widemargin.{way}", type(result)))
    return lines


if __name__ == "__main__":
    if RECORD.exists() and (broken := set(RECORD.read_text().splitlines()) - surface()):
        sys.exit(f"These are promises, and cannot be dropped: {sorted(broken)}")
    RECORD.write_text("".join(f"{line}\n" for line in sorted(surface())))
