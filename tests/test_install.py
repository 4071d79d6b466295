"""The built package is whole: it runs away from the checkout."""

import os
import subprocess
import sys

from support.outside import ROOT


def test_the_wheel_runs_the_demo(tmp_path):
    def python(*arguments, **options):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True, **options
        ).stdout

    python("-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT)
    (wheel,), site = tmp_path.glob("*.whl"), tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-c", "import widemargin; print(widemargin.__file__)", **away).startswith(
        str(site)
    )
    assert "optimal" in python(site / "bin" / "widemargin", "demo", "--report", "demo.html", **away)
    assert "<script" in (tmp_path / "demo.html").read_text()
