"""The table of runs, as `export --as csv` writes it."""

import csv
import io
import json

import pytest

from stillframe._core.evidence.base.spreadsheet import format_csv_row


def read_table(cli, *arguments):
    return list(csv.DictReader(io.StringIO(cli("export", *arguments, "--as", "csv").stdout)))


def test_a_series_and_its_bundle_have_a_row_for_each_run(cli, shop_runs):
    shop_runs(runs=2, failed=[2])
    cli("publish", "shop", "--out", "whole")
    cli("publish", "shop", "--out", "slice", "--steps", "2:")
    first, second = read_table(cli, "shop")
    assert (first["run"], first["verdict"], second["verdict"]) == ("shop/1", "passed", "failed")
    assert (first["verdict_by"], first["steps"], first["input_tokens"]) == ("output", "2", "80")
    assert first["task"].endswith("run 1 step 1")
    assert read_table(cli, "whole")[1] == second | {"run": "whole/2"}
    assert read_table(cli, "slice")[0]["input_tokens"] == ""


def test_a_log_is_read_where_it_lies_and_runs_no_formula(cli):
    rows = [
        {"task": "=1+1", "answer": '@A1\n"£5"', "ok": True, "duration_s": 2.5},
        {"task": "Buy tea", "answer": "none", "ok": "timeout"},
    ]
    (cli.folder / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = read_table(cli, "log.jsonl", "--passed", "ok")
    assert (first["task"], first["answer"], first["seconds"]) == ("'=1+1", '\'@A1 "£5"', "2.5")
    assert (second["verdict"], second["unjudged_as"]) == ("unjudged", "timeout")
    assert not cli.store.exists()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("text", ["\t=A1", "a;=A1", 'a;"=A1"', "a\r-A1", "a,+A1", "\uff1dA1"])
def test_no_cell_begins_a_formula_whatever_the_separator(text, separator):
    [cells] = csv.reader([format_csv_row(["run", text, 1])], delimiter=separator)
    assert not any(cell.lstrip('" ').startswith(tuple("=+-@\uff1d")) for cell in cells)
