import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_damaged_files_give_only_results_and_clear_errors():
    script = Path(__file__).with_name("fuzz.py")
    run = subprocess.run([sys.executable, script, "0", "300"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    for kind, counts in json.loads(run.stdout.splitlines()[-1]).items():
        assert set(counts) == {"read", "refused"}, (kind, run.stderr)
