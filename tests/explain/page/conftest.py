import os

import pytest
from matplotlib.figure import Figure
from PIL import Image
from playwright.sync_api import sync_playwright
from support.outside import program

from widemargin import explain


@pytest.fixture(scope="module")
def browser():
    name = os.environ.get("WIDEMARGIN_BROWSER", "chromium")
    path = program(name)
    with sync_playwright() as playwright:
        if "firefox" in name:
            browser = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def figures(monkeypatch):
    """The axes of each picture in a report. They are not rendered, which takes most of the time."""
    drawn = []

    def keep(figure, file, **_):
        drawn.append(figure.axes[0])
        Image.new("1", (4, 3)).save(file, "png")

    monkeypatch.setattr(Figure, "savefig", keep)
    return drawn


@pytest.fixture
def visit(browser, tmp_path, figures):
    """Opens report.html with the network off. It may log no error, and ask for no other file."""
    page, errors, requests = browser.new_page(offline=True), [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("request", lambda request: requests.add(request.url))
    address = (tmp_path / "report.html").as_uri()

    def opened():
        page.goto(address)
        return page

    yield opened
    page.close()
    assert errors == []
    assert {url for url in requests if not url.startswith("data:")} <= {address}


@pytest.fixture
def show(visit, tmp_path):
    """Writes a report, and opens it."""

    def shown(*arguments, **options):
        explain.report(*arguments, tmp_path / "report.html", **options)
        return visit()

    return shown
