"""The figures for a paper: progress, corrected comparisons, and the files. Models are scripted."""

import csv
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from stillframe import combined_retests, retest, write_table
from stillframe._core.replay.retest.cases import NOT_ASKABLE
from stillframe._core.replay.retest.report import ModelInfo, RetestReportBuilder
from stillframe._core.replay.retest.score import StepScore
from tests.fixtures.retest import click, goal_of

STEPS = {
    "+": {"kind": "agreed"},
    "-": {"kind": "another element"},
    "e": {"kind": "error"},
    "n": {"kind": NOT_ASKABLE},
    "f": {"kind": "free text"},
    "a": {"kind": "agreed", "answer": "agreed"},
    "c": {"kind": "not compared", "answer": "not compared"},
    "u": {"kind": "not answered when recorded"},
    "r": {"kind": "another element", "right": True},
    "w": {"kind": "agreed", "right": False},
}
SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = "=a|b_c *d* <i>&amp;[e] 50% $f #g {h} ~^\\ --i"


def report_of(runs_by_model, device=None):
    """A run is a letter of STEPS for each step, with a space between repeats."""
    builder = RetestReportBuilder()
    for runs in zip(*runs_by_model.values(), strict=True):
        scores = {}
        for number, (model, run) in enumerate(zip(runs_by_model, runs, strict=True), 1):
            cost = {"seconds": number, "input_tokens": 90 * number, "output_tokens": 10 * number}
            scores[ModelInfo(model=model, device=device)] = [
                [StepScore(step=step, **STEPS[it], **cost) for step, it in enumerate(repeat, 1)]
                for repeat in run.split()
            ]
        builder.add_run("run", scores)
    return builder.build()


def read_csv(folder):
    with (folder / "table.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("run", "clean", "undecided", "reach"),
    [
        ("+++", 1, 0, "3.0 of 3.0"),
        ("+-+", 0, 0, "1.0 of 3.0"),
        ("+e+", 0, 1, "1.0 to 3.0 of 3.0"),
        ("nnn", 0, 1, "0.0 to 3.0 of 3.0"),
        ("++f", 0, 1, "2.0 to 3.0 of 3.0"),
        ("++c", 0, 1, "2.0 to 3.0 of 3.0"),
        ("e+-", 0, 0, "0.0 to 2.0 of 3.0"),
        ("+u+", 1, 0, "2.0 of 2.0"),
        ("+r+", 1, 0, "3.0 of 3.0"),
        ("+w+", 0, 0, "1.0 of 3.0"),
        ("++ -+", 1, 0, "1.0 of 2.0"),
    ],
)
def test_a_run_is_clean_only_if_every_step_was_checked(run, clean, undecided, reach):
    progress = report_of({"a": [run]}).models[0].progress
    assert (progress.clean.successes, progress.undecided) == (clean, undecided)
    assert progress.describe_reach() == reach


def test_undecided_runs_widen_the_interval_upwards_only():
    undecided, wrong = report_of(
        {"a": ["++"] * 6 + ["+e"] * 6, "b": ["++"] * 6 + ["+-"] * 6}
    ).models
    assert undecided.progress.clean.low == wrong.progress.clean.low
    assert undecided.progress.clean.high == 1 > wrong.progress.clean.high


def test_a_lead_that_tells_two_models_apart_may_not_among_four():
    runs = {"a": ["+"] * 6, "b": ["-"] * 6}
    assert report_of(runs).comparisons[0].agreed.differ
    among_four = report_of(runs | {"c": ["+"] * 6, "d": ["+"] * 6}).comparisons[0].agreed
    assert (among_four.p, among_four.p_corrected) == (1 / 32, 6 / 32)
    assert not among_four.differ


def test_what_was_not_checked_stands_beside_the_rate(tmp_path):
    write_table(report_of({"a": ["+a", "nc", "e+"]}), tmp_path)
    headings, _, cells, *notes = (tmp_path / "table.md").read_text("utf-8").splitlines()
    row = dict(zip(headings.split(" | "), cells.split(" | "), strict=True))
    assert row["Agreed"].startswith("3/3 ")
    assert row["Final answers agreed"] == "1/1, 1 not compared"
    assert row["Runs with no wrong step"] == "1/3 (2% to 100%), 2 undecided"
    assert row["Errors"] == row["Not scored"] == row["Not askable"] == "1"
    assert any("Not askable, and in no score: 1 prompt" in note for note in notes)


def test_an_awkward_name_is_plain_text_in_every_file(tmp_path):
    write_table(report_of({AWKWARD: ["+-"], "b": ["++"]}, device="@x\n\x1b\ud800"), tmp_path)
    first, _ = read_csv(tmp_path)
    assert (first["model"], first["device"]) == (f"'{AWKWARD}", r"'@x \x1b\ud800")
    assert (first["agreed"], first["agreed_of"], first["right"]) == ("1", "2", "")
    html = MarkdownIt("js-default").render((tmp_path / "table.md").read_text("utf-8"))
    assert ElementTree.fromstring(f"<p>{html}</p>").find(".//td").text == AWKWARD
    latex = (
        r"=a\textbar{}b\_c {*}d{*} \textless{}i\textgreater{}\&amp;{[}e] 50\% \$f \#g \{h\} "
        r"\textasciitilde{}\textasciicircum{}\textbackslash{} -{}-i & "
    )
    assert latex in (tmp_path / "table.tex").read_text("utf-8")
    assert AWKWARD in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())


def test_the_plot_puts_each_point_at_its_figures_and_names_a_model_without_one(tmp_path):
    write_table(report_of({"a": ["+-"], "b": ["++"], "c": ["ee"]}), tmp_path)
    svg = ElementTree.parse(tmp_path / "plot.svg").getroot()
    labels = {text.text: text.attrib for text in svg.findall(f"{SVG}text")}
    points = [(it.get("cx"), float(it.get("cy")) + 4) for it in svg.findall(f"{SVG}circle")]
    expected = ("1", "50%"), ("2", "100%"), ("100", "50%"), ("200", "100%")
    assert points == [(labels[x]["x"], float(labels[y]["y"])) for x, y in expected]
    assert "c: no step was scored" in labels


def test_retests_made_apart_give_one_table_from_a_store_or_a_bundle(
    cli, store, shop_runs, scripted_model
):
    shop_runs(runs=7)
    assert "No retest of shop is stored" in cli("table", "shop", code=2).stderr
    good = scripted_model()
    poor = scripted_model(lambda body: click("a2" if goal_of(body).endswith("2") else "a1"))
    cli("retest", "shop", "--model", f"{good.url}#good", "--table", "first")
    assert [row["clean_runs"] for row in read_csv(cli.folder / "first")] == ["7"]
    retest("shop", models=f"{poor.url}#poor", store=store.path)
    retest("shop/3", models=f"{poor.url}#poor", store=store.path)
    asked = len(good.asked + poor.asked)

    shown = cli("table", "shop", "shop@good", "--out", "all").stdout
    assert "good agreed more often than poor (where only one agreed: 7 to 0, p = 0.047)" in shown
    assert re.search(r"poor .* 7/14 .* 0/7 ", shown)
    rows = read_csv(cli.folder / "all")
    assert [(it["model"], it["agreed_of"], it["mean_steps_reached"]) for it in rows] == [
        ("good", "14", "2.0"),
        ("poor", "14", "1.0"),
        ("poor #2", "2", "1.0"),
    ]
    assert {row["mean_tokens"] for row in rows} == {"48.0"}

    cli("publish", "shop", "shop@good", "shop@poor", "--out", "bundle")
    published = combined_retests(cli.folder / "bundle", store=cli.folder / "empty")
    stored = combined_retests("shop@good", "shop@poor", store=store.path)
    assert published.comparisons == stored.comparisons
    assert [row.progress for row in published.models] == [row.progress for row in stored.models]
    assert len(good.asked + poor.asked) == asked
    assert "Give another folder" in cli("table", "shop", "--out", "all/table.md", code=2).stderr
