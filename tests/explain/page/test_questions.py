"""What the report answers, as read in a browser."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, StratifiedKFold, cross_val_predict
from support.outside import ROOT
from support.samples import blobs

import widemargin as wm
from widemargin import explain
from widemargin.cli.main import main

pytestmark = pytest.mark.slow
TRAIN = "train table.csv --target outcome -o model.wm"
EXPLAIN = "explain model.wm table.csv -o report.html"
REPORT = "--report report.html"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def printed(*parts):
        assert main(" ".join(parts).split()) == 0
        return capsys.readouterr()

    return printed


def cells(page, rows):
    script = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim()))"
    return page.locator(rows).evaluate_all(script)


def listed_rows(page):
    return cells(page, ":is(#worst, #rest) tbody tr:first-child")


def lines_of(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def labelled(figures, across, up):
    (ax,) = (ax for ax in figures if (ax.get_xlabel(), ax.get_ylabel()) == (across, up))
    return ax


@pytest.mark.parametrize("command", [TRAIN, "tune table.csv --target outcome -C 1,2 --gamma 1,2"])
def test_a_useless_model_is_called_so_with_all_that_the_terminal_says(
    command, run, visit, customers
):
    customers.assign(outcome=np.resize(["yes", "no", "no"], 60)).to_csv("table.csv", index=False)
    printed = run(command, REPORT, "--json")
    page, facts = visit(), json.loads(printed.out)
    headings = [heading.split()[-1] for heading in page.locator("h2").all_text_contents()]
    assert headings == ["good?", "it?", "why?", "proved?"]
    expect(page.locator("header strong")).to_have_text("outcome")
    expect(page.locator("#quality .bad")).to_contain_text("no better than guessing")
    assert page.locator(".good").count() == 0
    score = facts["score"]["trivial"]["balanced_accuracy"], facts["score"]["balanced_accuracy"]
    assert cells(page, "#metrics tr")[2][:0:-1] == [f"{value:.2%}" for value in score]
    assert cells(page, "#metrics tr")[1][2] == "66.67%"
    said = [line.removeprefix("warning: ") for line in printed.err.splitlines()]
    said += [finding[part] for finding in facts["findings"] for part in ("message", "remedy")]
    assert any("edge of the grid" in text for text in said) == command.startswith("tune")
    for text in said:
        expect(page.locator("#findings")).to_contain_text(text)


def test_without_a_held_out_score_no_quality_is_claimed(run, visit, customers):
    customers.to_csv("table.csv", index=False)
    run(TRAIN, REPORT, "--no-score")
    expect(visit().locator("#quality .answer")).to_contain_text("only on its own training rows")
    assert "5-fold" in run(EXPLAIN).out
    expect(visit().locator("#quality .good")).to_be_visible()


def test_the_columns_are_ranked_by_their_contributions(show, customers):
    X, y = customers[["member", "age", "city"]], customers.outcome
    model = wm.TableModel(wm.SVC()).fit(X, y)
    sizes = pd.Series(abs(explain.contributions(model, X).values).mean(axis=0), list(X)).nlargest(3)
    ranked = [(row[0], row[2]) for row in cells(show(model, X, y), ".ranking tr")[1:]]
    assert ranked == [(name, f"{size:.3g}") for name, size in sizes.items()]


@pytest.mark.parametrize("classes", [2, 3])
def test_mistakes_and_support_vectors_are_listed_worst_first_with_reasons(classes, show):
    X, y = blobs(48, k=classes)
    model = wm.SVC().fit(X, y)
    page, predicted = show(model, X, y), model.predict(X)
    rows, wrong = listed_rows(page), np.flatnonzero(predicted != y)
    numbers = [int(row[0]) for row in rows]
    assert sorted(numbers) == sorted(model.support_)
    assert sorted(numbers[: len(wrong)]) == wrong.tolist() != []
    margins = explain.samples(model, X, y).table.groupby("row").y_f.min()
    assert margins[numbers[: len(wrong)]].is_monotonic_increasing
    assert margins[numbers[len(wrong) :]].is_monotonic_increasing
    for number, (_, truth, answer, _, role) in zip(numbers, rows, strict=True):
        assert (int(truth), int(answer)) == (y[number], predicted[number])
        assert role.startswith("misclassified") == (number in wrong)

    row = numbers[0]
    values = explain.contributions(model, X[[row]], X).values[0].reshape(3, -1)
    sign = np.sign(y[row] - predicted[row]) * (-1 if classes == 2 else 1)
    values = sign * values[:, y[row] + predicted[row] - 1]
    reasons = [f"x{j} = {X[row, j]:.7g} ({values[j]:+.3g})" for j in np.argsort(-values)]
    shown = page.locator(".why").first.locator("span").all_text_contents()
    assert [text.replace("−", "-") for text in shown] == reasons


def test_plots_have_the_files_units_and_names(run, visit, figures):
    X, y = blobs(60, d=2)
    table = pd.DataFrame(
        {"heat": np.interp(X[:, 0], [-2, 3], [10, 35]), "mass": 900 + 50 * X[:, 1]}
    )
    table.assign(outcome=y).to_csv("table.csv", index=False)
    run(TRAIN)
    run(EXPLAIN, "--trace")
    assert labelled(figures, "heat", "mass").get_xlim() == pytest.approx((7.5, 37.5), abs=1)
    texts = visit().evaluate("""() => {
        const texts = [], write = Chart.prototype.write;
        Chart.prototype.write = (text) => texts.push(text);
        player.plane.draw(player.alpha, player.run.frames[1]);
        return texts;
    }""")
    assert {"heat", "mass", "20", "30", "900"} <= set(texts)

    figures.clear()
    run("train table.csv --target mass --ignore outcome", REPORT)
    assert labelled(figures, "heat", "mass").get_xlim() == pytest.approx((7.5, 37.5), abs=1)


def test_rows_have_the_terminals_numbers_and_remedies_its_flags(run, visit, customers):
    table = customers[["age", "balance", "outcome"]].copy()
    table.loc[10] = [*table.iloc[0, :2], ({"stays", "leaves"} - {table.outcome[0]}).pop()]
    table.to_csv("table.csv", index=False)
    run(TRAIN, "--gamma 1e4")
    assert "Rows 2 and 12" in run(EXPLAIN, "--trace").out
    page = visit()
    for text in "Rows 2 and 12", "Lower --gamma":
        expect(page.locator("#findings")).to_contain_text(text)
    assert "gamma='scale'" not in page.content()
    assert {row[0] for row in listed_rows(page)[:2]} == {"2", "12"}
    i, j = re.match(r"Step 1: i = (\d+), j = (\d+)", page.text_content("#working")).groups()
    bars = page.evaluate("player.run.rows.filter((_, k) => player.alpha[k] > 0)")
    assert bars == sorted([int(i), int(j)])
    assert page.evaluate("player.run.rows") == list(range(2, 62))


def test_the_demos_steps_can_be_followed_by_hand(run, visit):
    run("demo", REPORT)
    page, number = visit(), r"([\d.e-]+)"
    texts = page.evaluate("player.run.frames.map((frame) => frame.text)")
    curvatures = re.findall(f"= 1 \\+ 1 − 2·{number} = {number}", "\n".join(texts))
    assert len(curvatures) == len(texts) - 2
    for K, eta in curvatures:
        assert 2 - 2 * float(K) == pytest.approx(float(eta), rel=2e-3)
    assert not re.search(r"b[ᵢⱼ ] ?[=←].*e-1[3-9]", "\n".join(texts))
    defined = " ".join(page.locator("#key dt").all_text_contents())
    assert {"E", "W", "UP", "LOW", "free", "dots", "colours"} <= set(re.findall(r"\w+", defined))


def test_a_regression_shows_its_tube_and_ends_at_its_certificate(show, figures):
    X, y = blobs(60)[0], pd.Series(1e5 * blobs(60)[0][:, 0], name="price")
    trace = explain.trace(wm.SVR(C=1e5, epsilon=9e3, tol=120), X, y)
    page = show(trace, X, y)
    assert "platt" not in page.text_content("body")
    tube = "±ε = ±9000"
    assert lines_of(labelled(figures, "residual", "rows"))[tube][0, 0] == 9000
    assert lines_of(labelled(figures, "predicted price", "price − prediction"))[tube][0, 1] == 9000
    violations = lines_of(figures[-1].figure.axes[1])["KKT violation"]
    assert violations[-1, 1] == trace.model.certificate_.kkt_violation < 1e-6
    assert int(listed_rows(page)[0][0]) == abs(y - trace.model.predict(X)).argmax()


@pytest.mark.parametrize(
    ("options", "status"),
    [("--max-time 0.000001", "time_limit"), ("--scale none --kernel linear -C 100", "optimal")],
)
def test_with_a_trace_the_page_still_describes_the_saved_model(
    options, status, run, visit, monkeypatch
):
    monkeypatch.setattr("widemargin.cli.commands.explain.REFIT_SECONDS", 1.0)
    Path("table.csv").write_bytes((ROOT / "examples" / "wine.csv").read_bytes())
    run("train table.csv --target cultivar -o model.wm --no-score", options)
    run(EXPLAIN)
    before = visit().locator("section").all_text_contents()
    run(EXPLAIN, "--trace")
    page = visit()
    assert page.locator("section").all_text_contents()[:-1] == before
    assert page.text_content("#status") == wm.load("model.wm").certificate_.status == status
    expect(page.locator("#player")).to_contain_text("not the saved model")


def test_with_a_trace_a_search_keeps_its_heat_map(run, visit, customers):
    customers.to_csv("table.csv", index=False)
    run("tune table.csv --target outcome -C 1,2 --gamma 0.1,1 -o model.wm")
    run(EXPLAIN, "--trace")
    expect(visit().locator("#quality")).to_contain_text("The best cell is outlined")


def test_an_evaluation_draws_the_curves_and_lists_the_mistakes(run, visit, figures, customers):
    customers.to_csv("table.csv", index=False)
    run(TRAIN, "--no-score")
    new = customers.assign(age=customers.age[::-1].to_numpy())
    new.to_csv("new.csv", index=False)
    run("evaluate model.wm new.csv --threshold 0.5", REPORT)
    page, f = visit(), wm.load("model.wm").decision_function(new)
    x, y = lines_of(labelled(figures, "false positive rate", "recall"))["stays"].T
    assert np.trapezoid(y, x) == pytest.approx(roc_auc_score(new.outcome, f))
    wrong = np.flatnonzero((f >= 0.5) != (new.outcome == "stays"))
    assert sorted(int(row[0]) - 2 for row in listed_rows(page)) == wrong.tolist()
    expect(page.locator("#quality")).to_contain_text("at the threshold 0.5")


@pytest.mark.parametrize("task", ["regression", "anomaly", "classification"])
def test_each_task_has_the_page_of_an_evaluation(task, run, visit, figures):
    X, y = blobs(60, k=3)
    table = pd.DataFrame(X).add_prefix("x").assign(outcome=y // 2 if task == "anomaly" else y + 0.5)
    table.to_csv("table.csv", index=False)
    run(TRAIN, "--task", task, REPORT)
    table.loc[0, "outcome"] = 1 if task == "anomaly" else 9.5
    table.to_csv("table.csv", index=False)
    run("evaluate model.wm table.csv", REPORT)
    page, predicted = visit(), wm.load("model.wm").predict(table)
    if task == "regression":
        (dots,) = figures[-2].collections
        np.testing.assert_allclose(dots.get_offsets()[:, 1], table.outcome - predicted)
        assert listed_rows(page)[0][:2] == ["2", "9.5"]
    else:
        wrong = np.flatnonzero(table.outcome != (predicted < 0 if task == "anomaly" else predicted))
        assert sorted(int(row[0]) - 2 for row in listed_rows(page)) == wrong.tolist()


def test_a_stationary_fit_is_no_failure_and_claims_no_gap(show, figures, moons):
    trace = explain.trace(wm.SVC(kernel="sigmoid", gamma=1.5, solver="second-order"), *moons)
    page = show(trace, *moons)
    assert page.text_content("#status") == "stationary"
    assert page.locator("#certificate .bad").count() == 0
    assert not re.search("gap|primal|inf", page.text_content("#certificate"))
    assert not any(page.evaluate("player.run.frames.map((frame) => frame.primal)"))
    assert list(lines_of(labelled(figures, "step", "objective"))) == ["dual"]
    assert [finding.kind for finding in explain.diagnose(trace.model, *moons)] == [
        "indefinite_kernel"
    ]
    expect(page.locator("#columns")).to_contain_text("sigmoid kernel has no exact contributions")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (wm.SVC(C=0.05, probability=True, predict_by_probability=True), "probabilities"),
        (FixedThresholdClassifier(wm.SVC(), threshold=0.8), "a threshold"),
        (wm.SVC(), None),
    ],
)
def test_a_mistake_on_the_right_side_of_the_boundary_is_explained(show, model, cause):
    X, y = blobs(90)
    X, y = X[(y == 0) | (np.arange(90) < 50)], y[(y == 0) | (np.arange(90) < 50)]
    page = show(model.fit(X, y), X, y)
    odd = [row for row in listed_rows(page) if "misclassified" in row[4] and "−" not in row[3]]
    said = re.findall(r"answers by\s+([\w ]+)\.", page.text_content("#rows"))
    assert said == ([cause] if cause else []) and bool(odd) == bool(cause)


def test_a_searchs_score_is_told_from_the_score_at_the_top(run, visit, customers):
    customers.to_csv("table.csv", index=False)
    run("tune table.csv --target outcome -C 1,2 --gamma 0.1,1 --probability", REPORT)
    caption = visit().locator("#quality figcaption").last
    expect(caption).to_contain_text("a mean over the search's own folds")
    expect(caption).to_contain_text("answers by probabilities")


def test_the_mistakes_of_cross_validation_are_named_by_their_lines(run, visit, show):
    X, y = blobs(60, k=3)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    answers = cross_val_predict(wm.SVC(C=100, gamma=1), X, y, cv=folds)
    wrong = [[row, y[row], answers[row]] for row in np.flatnonzero(answers != y)]

    def named(page):
        return sorted([int(cell) for cell in row[:3]] for row in cells(page, "#unseen tbody tr"))

    page = show(wm.SVC(C=100, gamma=1).fit(X, y), X, y)
    expect(page.locator("#rows .answer")).to_contain_text("0 of its 60")
    assert named(page) == wrong != []
    pd.DataFrame(X).add_prefix("x").assign(outcome=y).to_csv("table.csv", index=False)
    run(TRAIN, "--task classification --scale none -C 100 --gamma 1", REPORT)
    assert named(visit()) == [[row + 2, *rest] for row, *rest in wrong]


def test_the_page_says_where_the_reasons_stop(show):
    X, y = blobs(60, k=3)
    page = show(wm.SVC().fit(X, y), X, y)
    expect(page.locator("#rows")).to_contain_text(f"first {page.locator('.why').count()} rows")
    expect(page.locator("#rows summary").first).to_contain_text("without reasons")


def test_large_numbers_have_no_exponent(show, figures):
    X = blobs(60)[0] * [1, 1, 3e4]
    y = 3e4 * X[:, 0]
    search = wm.SVRCV(
        Cs=[1e-3, 2e-3], gammas=[1], epsilons=[2e4], scoring="neg_mean_absolute_error"
    )
    text = show(search.fit(X, y), X, y).inner_text("body")
    assert "R²" in text and "whose targets span" in text
    for ax in figures:
        text += " ".join([ax.get_title(), *(words.get_text() for words in ax.texts)])
        text += " ".join(ax.get_legend_handles_labels()[1])
    assert not re.findall(r"\S*\de\+\d+", text)
