"""Puts the compiled loops in a Linux wheel. Other installs compile them at first use."""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildLoops(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.folder = tempfile.TemporaryDirectory()
        machine = os.environ.get("WIDEMARGIN_BUILD_FOR") or platform.machine()
        if version == "editable":
            build_data["dependencies"] += self.config["compiler"]
        elif sys.platform == "linux" and machine in ("x86_64", "aarch64"):
            builder = sys.executable, "-m", "widemargin.runtime.codegen.shipping"
            # Running in `src` puts the package on the path, and leaves the build's own path alone.
            subprocess.run(
                [*builder, machine, self.folder.name], cwd=Path(self.root, "src"), check=True
            )
            build_data["force_include"][self.folder.name] = "widemargin/runtime/built"
            build_data.update(pure_python=False, tag=f"py3-none-manylinux_2_17_{machine}")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
