"""Every example in the README, the manual and the docstrings runs, and prints what is shown.

A page's `python` and `sh` blocks run in order, in one process. An `output` block holds what the
block before it prints to standard output, where `...` stands for any text and spacing is free.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn
from packaging.version import Version
from playwright.sync_api import expect, sync_playwright
from support.outside import ROOT, program

import widemargin
from widemargin import explain, lagrange

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)
NEXT_BLOCK = "\n-- next block --\n"
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
WITH_EXAMPLES = [
    getattr(module, name)
    for module in (widemargin, explain, lagrange)
    for name in module.__all__
    if ">>>" in (getattr(module, name).__doc__ or "")
]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def printed_by(blocks, folder):
    """Run the blocks in `folder`. Returns what each printed."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    script = ["import subprocess", "if __name__ == '__main__':"]
    for language, code in blocks:
        if language == "sh":
            if sys.platform == "win32":
                pytest.skip("The shell's examples need POSIX.")
            command = [program("bash"), "-e", "-o", "pipefail", "-c", code]
            code = f"subprocess.run({command!r}, check=True)"
        lines = code.splitlines() if language != "output" else []
        script += [f"    {line}" for line in [*lines, f"print({NEXT_BLOCK!r}, end='')"]]
    (folder / "page.py").write_text("\n".join(script), "utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-u", "page.py"],
        cwd=folder,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split(NEXT_BLOCK)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of
)
def test_examples_run_in_order_and_print_what_is_shown(page, tmp_path):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    if Version(sklearn.__version__) >= Version("1.10"):  # The page says that skl2onnx needs less.
        blocks = [block for block in blocks if "import skl2onnx" not in block[1]]
    for (language, shown), printed in zip(blocks[1:], printed_by(blocks, tmp_path), strict=False):
        if language == "output":
            is_same = doctest.OutputChecker().check_output(shown, printed, LOOSELY)
            assert is_same, f"The page shows:\n{shown}\nThe example prints:\n{printed}"


@pytest.mark.parametrize("public", WITH_EXAMPLES, ids=lambda public: public.__name__)
def test_docstrings_print_what_they_say(public):
    example = doctest.DocTestParser().get_doctest(
        public.__doc__, {public.__name__: public}, public.__name__, None, 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


def test_the_courses_solver_has_at_most_60_lines():
    page = (ROOT / "docs/theory/your-own-smo.md").read_text("utf-8")
    (solver,) = (code for _, code in BLOCK.findall(page) if "def smo" in code)
    assert len(solver.splitlines()) <= 60


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return folder


@pytest.mark.slow
def test_the_site_is_searched_from_disk_and_finds_a_name_first(site):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(offline=True)
        for name in "SVC", "SVR", "SVCCV":
            page.goto((site / "theory/margin.html").as_uri())
            page.get_by_role("textbox", name="Search").press_sequentially(name)
            best = page.locator(".md-search-result__item").first.locator("a[href*='#']").first
            expect(best).to_have_attribute("href", re.compile(f"#{name.lower()}$"), timeout=60_000)


@pytest.mark.slow
def test_the_site_builds_with_no_warning_and_needs_no_other_host(site):
    pages = {p.relative_to(site).as_posix(): p.read_text("utf-8") for p in site.rglob("*.html")}
    assert "<mfrac>" in pages["theory/smo-step.html"]
    assert all(
        f'id="{name.lower()}"' in pages["api/widemargin.html"] for name in widemargin.__all__
    )
    assert "<dt><code>tol" in pages["api/widemargin.html"]
    for name, text in pages.items():
        assert "arithmatex" not in text, name
        assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', text), name
