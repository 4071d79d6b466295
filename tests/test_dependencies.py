"""The package imports only what it declares, and nothing private."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def outside_imports():
    names = set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    own = {"widemargin", *sys.stdlib_module_names}
    return {name for name in names if name.split(".")[0] not in own}


def test_every_import_is_declared_and_public():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
    lines = [line for group in (project["dependencies"], *extras) for line in group]
    declared = {re.match(r"[\w-]+", line)[0] for line in lines}
    declared |= {"distributed", "mpmath", "markupsafe", "protobuf"}  # Parts of declared packages.
    declared |= {"llvmlite"}  # A part of Numba.
    declared |= {"shap"}  # Only to hand a result to those who use it.
    providers, imports = packages_distributions(), outside_imports()
    for package in {name.split(".")[0] for name in imports}:
        assert declared & {name.lower() for name in providers.get(package, [package])}, package
    # scikit-learn documents the first, and `patch_sklearn` has to reach the second.
    allowed = {"sklearn.utils._safe_indexing", "sklearn.svm._classes"}
    allowed |= {"numpy._core._multiarray_umath.__cpu_features__"}  # As `numpy.show_runtime` does.
    assert {name for name in imports if "._" in name} <= allowed
