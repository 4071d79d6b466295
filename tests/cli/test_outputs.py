"""What a command writes, and what it must leave alone."""

import io
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from widemargin.cli.libsvm import predict, scale, train


@pytest.mark.parametrize(
    "line",
    [
        "convert m.wm m.model --range small.svm",
        "convert m.wm small.svm --to onnx",
        "convert m.wm small.svm --to c",
        "train small.svm -o small.svm",
        "train small.svm -o zip-codes.csv",
        "train small.svm --report m.wm",
        "train small.svm --checkpoint m.wm",
        "train small.svm -o new.wm --report NEW.wm",
        "tune small.svm -o link.svm",
        "predict m.wm small.svm -o zip-codes.csv",
        "predict m.wm small.svm -o m.wm",
        "explain m.wm small.svm -o zip-codes.csv",
        "evaluate m.wm small.svm --report zip-codes.csv",
        "compress m.wm small.svm --vectors 2 -o m.wm",
        "demo --report zip-codes.csv",
        "svm-train small.svm small.svm",
        "svm-predict small.svm s.model small.svm",
        "svm-predict small.svm s.model s.model",
        "svm-scale -s small.svm small.svm",
    ],
)
def test_no_output_destroys_an_input_or_another_kind_of_file(line, widemargin, files, capsys):
    widemargin("train small.svm -o m.wm"), train.main(["-q", "small.svm", "s.model"])
    Path("link.svm").hardlink_to("small.svm")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    name, *words = line.split()
    if tool := {"svm-train": train, "svm-predict": predict, "svm-scale": scale}.get(name):
        assert tool.main(words) == 1 and "would destroy" in capsys.readouterr().err
    else:
        assert "would destroy" in widemargin(line, fails=True).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.csv.gz", "p.xlsx", "p.parquet"])
def test_predictions_are_written_as_the_name_says_and_replace_their_like(name, widemargin, files):
    table = pd.read_csv("signed-labels.csv").assign(code=[f"-A{n}" for n in range(8)])
    table.to_csv("t.csv", index=False)
    widemargin("train signed-labels.csv --target result -o m.wm")
    for _ in range(2):
        said = widemargin(f"predict m.wm t.csv --keep code --keep level -o {name}").err
    if read := {"p.xlsx": pd.read_excel, "p.parquet": pd.read_parquet}.get(name):
        assert read(name).prediction.tolist() == table.result.tolist() and not said
        assert read(name).code.tolist() == table.code.tolist()
    else:
        assert said.count("apostrophe") == 1
    again = widemargin(f"evaluate m.wm {name} --target prediction").out
    assert "accuracy           100.00%" in again


@pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without a signal.")
def test_a_command_that_is_terminated_leaves_no_part_of_a_file(tmp_path):
    script = """
import os, signal, sys
from widemargin.cli.failures import run_command
from widemargin.formats.files import atomic_output
def write():
    with atomic_output("m.wm") as file:
        file.write(b"half")
        os.kill(os.getpid(), signal.SIGTERM)
sys.exit(run_command(write))
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode
        == 128 + signal.SIGTERM
    )
    assert not list(tmp_path.iterdir())


def test_control_codes_never_reach_the_terminal(widemargin, monkeypatch):
    labels = ["\x1b[31mred", "blue"] * 10
    pd.DataFrame({"x": [0, 1] * 10, "label": labels}).to_csv("t.csv", index=False)
    said = [widemargin("train t.csv --target label --scale none -o m.wm --report r.html")]
    said.append(widemargin("convert m.wm m.model --number-labels"))
    assert not any("\x1b" in result.out + result.err for result in said)
    assert "\\x1b[31mred" in said[1].out

    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(screen := Terminal()))
    widemargin("predict m.wm t.csv")
    assert b"\\x1b[31mred" in screen.getvalue() and b"\x1b" not in screen.getvalue()


@pytest.mark.parametrize("source", ["svm-train", "train"])
def test_a_later_feature_counts_in_the_kernel(source, widemargin, files):
    if source == "train":
        widemargin("train narrow-train.svm --C 10 --gamma 0.5 --scale none -o m.wm")
    else:
        train.main(["-q", "-c", "10", "narrow-train.svm", "m.model"])
        widemargin("convert m.model m.wm")
    assert widemargin("predict m.wm wider-test.svm").out.split() == ["prediction", "1", "-1"]
    assert '"accuracy": 1.0' in widemargin("evaluate m.wm wider-test.svm --json").out
