"""The report in a headless browser, with the network switched off."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from playwright.sync_api import expect
from support.oracle import multipliers
from support.samples import blobs

from widemargin import SVC, SVR, explain
from widemargin.kernels.kinds import BUILT_IN


def working(page):
    return page.locator("#working").text_content()


def pixels(page, name):
    return page.evaluate("name => document.getElementById(name).toDataURL()", name)


def shaded_function(page):
    """Some of the places at which the player evaluates f, and the values that it draws there."""
    script = "[player.plane.places, [...player.plane.f]].map(v => v.filter((_, k) => k % 37 == 0))"
    return map(np.array, page.evaluate(script))


def test_stepping_back_and_forth(show, moons):
    run = explain.trace(SVC(solver="platt"), *moons)
    page, panels = show(run, *moons), ["plane", "box", "parabola", "objectives", "multipliers"]
    assert working(page) == str(run.steps[0])
    page.click("#forward")
    assert working(page) == str(run.steps[1])
    second = [pixels(page, name) for name in panels]
    page.keyboard.press("ArrowRight")
    assert working(page) == str(run.steps[2])
    assert all(pixels(page, name) != before for name, before in zip(panels, second, strict=True))
    page.click("#back")
    assert working(page) == str(run.steps[1])
    assert [pixels(page, name) for name in panels[1:]] == second[1:]

    page.locator("#position").fill("20")
    expect(page.locator("#counter")).to_have_text(f"step 20 of {len(run.steps)}")
    page.click("#last")
    assert str(run.model.certificate_) in working(page)
    expect(page.locator("#forward")).to_be_disabled()
    page.click("#first")
    assert not any(page.evaluate("[...player.alpha]"))
    expect(page.locator("#back")).to_be_disabled()


def test_play_advances_until_paused_and_stops_at_the_end(show, moons):
    run = explain.trace(SVC(solver="second-order"), *moons)
    page = show(run, *moons)
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.click("#play")
    page.clock.run_for(3000)
    page.click("#play")
    paused = page.evaluate("player.position")
    page.clock.run_for(3000)
    assert 1 < paused == page.evaluate("player.position") < len(run.steps)
    page.click("#play")
    page.clock.run_for(60_000)
    expect(page.locator("#counter")).to_have_text("fitted model")
    expect(page.locator("#play")).to_have_text("Play")


@pytest.mark.parametrize("kernel", BUILT_IN)
def test_the_moving_boundary_is_the_solvers_function_at_each_step(show, moons, kernel):
    X, y = moons[0] + 3, moons[1]
    run = explain.trace(SVC(kernel=kernel, gamma=0.3, coef0=0.2, solver="second-order"), X, y)
    page = show(run, X, y)
    for position in 9, 3, 6:
        a = np.zeros(len(y))
        for step in run.steps[:position]:
            a[[step.i, step.j]] = step.y_i * step.alpha_i, step.y_j * step.alpha_j
        page.locator("#position").fill(str(position))
        places, f = shaded_function(page)
        assert_allclose(f, run.model._fitted.kernel.values(places, X) @ a + step.b, atol=1e-9)
    page.click("#last")
    places, f = shaded_function(page)
    assert_allclose(f, run.model.decision_function(places), atol=1e-6)


def test_the_parabola_of_a_short_step_is_magnified(show, moons):
    run = explain.trace(SVC(solver="platt"), *moons)
    page = show(run, *moons)
    page.locator("#position").fill(str(len(run.steps)))
    columns_with_blue = page.evaluate("""() => {
        const { width, height } = parabola, found = new Set();
        const data = parabola.getContext("2d").getImageData(0, 0, width, height).data;
        for (let k = 0; k < width * height; k++)
            if (data[4 * k] < 9 && data[4 * k + 2] > 170) found.add(k % width);
        return found.size / width;
    }""")
    assert abs(run.steps[-1].alpha_j - run.steps[-1].old_alpha_j) < 0.01
    assert columns_with_blue > 0.25


def test_each_pair_of_classes_can_be_chosen(show):
    X, y = blobs(45, d=2, k=3)
    run = explain.trace(SVC(solver="platt", decision_function_shape="ovo"), X, y)
    page = show(run, X, y)
    page.select_option("#run", label="1 against 2")
    assert working(page) == str(next(step for step in run.steps if step.pair == (1, 2)))
    page.click("#last")
    places, f = shaded_function(page)
    assert_allclose(f, run.model.decision_function(places)[:, 2], atol=1e-6)


def test_a_thinned_trace_plays_its_start_and_then_the_model(show, moons):
    run = explain.trace(SVC(C=np.inf, gamma=5, solver="platt"), *moons, keep=10)
    page = show(run, *moons)
    page.locator("#position").fill("6")
    assert f"{run.model.n_iter_[0] - 5:,} steps later" in working(page)


@pytest.mark.parametrize(("kind", "columns"), [(SVC, 2), (SVC, 3), (SVR, 2)])
def test_rounds_of_the_fast_solver(show, kind, columns):
    X, y = blobs(700, d=columns)
    run = explain.trace(kind(), X, y)
    page = show(run, X, y)
    assert working(page) == str(run.steps[0])
    assert page.locator("#plane").is_visible() == (kind is SVC and columns == 2)
    expect(page.locator("#box")).to_be_hidden()
    page.locator("#position").fill(str(len(run.steps)))
    assert_allclose(page.evaluate("[...player.alpha]"), abs(multipliers(run.model, 700)), atol=1e-9)


def test_labels_names_and_titles_stay_text(show):
    markup = [f"</script></title><b class='x'>{n} & {{{{ 7 * 7 }}}}\"<!--" for n in range(6)]
    rows, numbers = blobs(45, d=2, k=3)
    X, y = pd.DataFrame(rows * [1, 1e3], columns=markup[:2]), np.array(markup[2:5])[numbers]
    run = explain.trace(SVC(solver="platt", class_weight={markup[2]: 9}), X, y)
    page = show(run, X, y, title=markup[5])
    assert page.locator("b").count() == 0
    assert page.title() == page.locator("h1").text_content() == markup[5]
    assert page.locator("option").first.text_content() == f"{markup[2]} against {markup[3]}"
    assert page.locator("#pairs td").first.text_content() == f"{markup[2]} against {markup[3]}"
    for finding in explain.diagnose(run.model, X, y):
        assert finding.message in page.locator("#findings").text_content()
    assert "<b class=" in page.locator("#findings").text_content()
    assert page.evaluate("trace.names") == markup[:2]
    assert markup[1] in page.locator(".ranking").text_content()
    assert markup[1] in page.locator("#worst").text_content()


def test_going_back_to_the_page_leaves_the_menu_and_the_player_agreeing(show, browser):
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright loses a page that Firefox goes back to")
    X, y = blobs(45, d=2, k=3)
    page = show(explain.trace(SVC(solver="platt"), X, y), X, y)
    page.select_option("#run", label="1 against 2")
    page.locator("#position").fill("5")
    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#run") == page.evaluate("player.run.title")
    assert int(page.input_value("#position")) == page.evaluate("player.position")


def test_many_classes_keep_their_rows_and_colours_and_say_what_is_left_out(show, figures):
    X, y = blobs(48, d=2, k=6)
    page = show(explain.trace(SVC(solver="second-order"), X, y), X, y)
    expect(page.locator("#player")).to_contain_text("10 of the 15 pairs")
    expect(page.locator("#certificate")).to_contain_text("sums over 15 binary problems")
    page.select_option("#run", label="2 against 3")
    bars = page.evaluate("""() => {
        const bars = [], lines = Chart.prototype.lines;
        Chart.prototype.lines = (paths, hex) => bars.push(...paths.map((p) => [...p[1], hex]));
        drawMultipliers(player.run, player.alpha, {});
        Chart.prototype.lines = lines;
        return bars.filter((bar) => bar[1] > 0);
    }""")
    named = map(int, re.match(r"Step 1: i = (\d+), j = (\d+)", working(page)).groups())
    (boundary,) = (ax for ax in figures if ax.get_xlabel() == "x₁")
    colours = {dots.get_label(): dots.get_facecolor() for dots in boundary.collections}
    wanted = {(row, to_hex(colours[str(y[row])][0])) for row in named}
    assert {(row, colour) for row, _, colour in bars} == wanted


def test_on_a_phone_numbers_stay_whole_and_the_working_is_beside_the_controls(show):
    X, y = blobs(45, d=2, k=3)
    names = np.array(["Iris-setosa", "Iris-versicolor", "Iris-virginica"])[y]
    page = show(explain.trace(SVC(solver="platt"), X, names), X, names)
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.click("#play")
    page.set_viewport_size({"width": 390, "height": 844})
    page.evaluate("dispatchEvent(new Event('resize'))")
    page.clock.run_for(2000)
    assert page.evaluate("player.position") > 1
    expect(page.locator("#play")).to_have_text("Pause")

    page.click("#certificate summary")
    lines = page.locator("#pairs td:not(.text)").evaluate_all("""cells => cells.map((td) => {
        const range = new Range();
        range.selectNodeContents(td);
        return range.getClientRects().length;
    })""")
    assert lines == [1] * 9
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    confusion = page.locator("#confusion").bounding_box()
    assert confusion["x"] + confusion["width"] < 380
    button, text = (page.locator(name).bounding_box() for name in ("#forward", "#working"))
    assert 0 < text["y"] + text["height"] - button["y"] < 700


def test_the_progress_chart_and_the_signs_follow_the_menu(show, figures):
    X, y = blobs(45, d=2, k=3)
    names = np.array(["a", "b", "c"])[y]
    run = explain.trace(SVC(solver="platt"), X, names)
    page = show(run, X, names)
    charts = [ax for ax in figures if ax.get_xlabel() == "step"]
    for title in "b against c", "a against c", "a against b":
        page.select_option("#run", label=title)
        visible = [figure.is_visible() for figure in page.locator("#progress figure").all()]
        assert visible == [ax.get_title() == title for ax in charts]
        step = next(step for step in run.steps if " against ".join(step.pair) == title)
        plus, minus = (names[row] for row in (step.i, step.j)[:: int(step.y_i)])
        expect(page.locator("#sides")).to_contain_text(f"+1 is the class “{plus}”")
        expect(page.locator("#sides")).to_contain_text(f"−1 is “{minus}”")


@pytest.mark.parametrize("C", [0.1, 100])
def test_every_primal_is_in_view_and_the_dual_keeps_its_room(show, figures, moons, C):
    run = explain.trace(SVC(C=C, solver="second-order"), *moons)
    heights = show(run, *moons).evaluate("""() => {
        const found = {}, lines = Chart.prototype.lines;
        Chart.prototype.lines = function (paths, colour) {
            found[colour] = paths[0].map(([, y]) => 1 - (this.y(y) - this.top) / this.height);
        };
        drawObjectives(player.run, Infinity);
        Chart.prototype.lines = lines;
        return [found[BLUE], found[RED]];
    }""")
    ax = figures[-1]
    ax.get_ylim()  # This brings the limits up to date.
    to_frame = (ax.transScale + ax.transLimits).transform
    for dual, primal in heights, (to_frame(line.get_xydata())[:, 1] for line in ax.lines[:2]):
        assert len(primal) == len(run.steps)
        assert 0.15 < dual[-1] <= min(primal) + 1e-9
        assert max(primal) < 1
    assert (max(step.primal for step in run.steps) > 10 * run.steps[-1].dual) == (C == 100)


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("solver", ["platt", "auto"])
def test_the_player_keeps_its_height(show, moons, solver, width):
    page = show(explain.trace(SVC(solver=solver), *moons), *moons)
    page.set_viewport_size({"width": width, "height": 844})
    heights = page.evaluate("""() => {
        dispatchEvent(new Event("resize"));
        return player.run.frames.map((_, k) => (show(k), element("player").offsetHeight));
    }""")
    assert len(set(heights)) == 1


def test_on_a_phone_long_names_leave_the_numbers_in_view(show):
    rows, y = blobs(48, k=3)
    X = pd.DataFrame(rows).add_prefix("concentration_of_the_substance_number_")
    labels = np.array([f"needs_a_second_opinion_of_kind_{number}" for number in range(3)])
    y = pd.Series(labels[y], name="what_the_laboratory_concluded")
    page = show(SVC().fit(X, y), X, y)
    page.set_viewport_size({"width": 390, "height": 844})
    page.locator("details").evaluate_all("all => all.forEach((one) => { one.open = true; })")
    edges = page.locator("table").evaluate_all(
        "all => all.map((table) => [table.id, table.getBoundingClientRect().right])"
    )
    assert {"classes", "confusion", "worst", "rest", "unseen", "pairs"} <= dict(edges).keys()
    assert [name for name, right in edges if right > 376] == []


def test_the_arrows_step_only_a_player_that_has_the_focus_and_buttons_keep_it(show, moons):
    page = show(explain.trace(SVC(solver="platt"), *moons), *moons)

    def position_after(key):
        page.keyboard.press(key)
        return page.evaluate("player.position")

    assert position_after("ArrowRight") == 1
    page.click("#plane")
    assert position_after("ArrowRight") == 2
    page.click("h1")
    assert position_after("ArrowLeft") == 2
    for button, key, change in ("#last", "ArrowLeft", -1), ("#first", "ArrowRight", 1):
        page.focus(button)
        end = position_after("Enter")
        expect(page.locator(button)).to_be_disabled()
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        assert position_after(key) == end + change
        expect(page.locator(button)).to_be_focused()
