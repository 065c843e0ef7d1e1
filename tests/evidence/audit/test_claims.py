import json
from decimal import Decimal

import pytest

from stillframe._api.audit import audit
from stillframe._core.evidence.audit.claims import compare_claim
from stillframe._core.evidence.base.errors import BadInput

AXI = "--passed", "grade.task_success"


def test_the_axi_report_holds_with_its_figures_by_condition(cli, samples):
    log, claims = samples / "adhoc/axi-results.jsonl", samples / "adhoc/axi-report-claims.toml"
    result = cli.json("audit", log, *AXI, "--by", "condition", "--claims", claims)
    facts = json.loads((samples / "facts.json").read_text())["adhoc/axi-results.jsonl"]["facts"]
    assert [claim["verdict"] for claim in result["claims"]] == ["holds"] * 10
    assert (result["run_count"], result["passed"]) == (facts["runs"], facts["passed"])
    assert facts["by_condition"] == {
        group["name"]: {
            "runs": group["run_count"],
            "passed": group["passed"],
            "avg_cost": round(group["means"]["usage.total_cost_usd"], 4),
            "avg_seconds": round(group["means"]["usage.wall_clock_seconds"], 1),
            "avg_turns": round(group["means"]["usage.turn_count"], 1),
        }
        for group in result["groups"]
    }
    assert not cli.store.exists()


def test_the_axi_readme_is_not_supported_and_the_right_figures_are_shown(cli, samples):
    log, claims = samples / "adhoc/axi-results.jsonl", samples / "adhoc/axi-readme-claims.toml"
    out = cli("audit", log, *AXI, "--claims", claims, code=1).stdout
    for claimed, right in ("33.9", "24.6"), ("85", "88"), ("0.177", "0.218"):
        assert f"claimed {claimed}, recomputed {right}. This log does not support it." in out
    assert "537 of 560" in out


@pytest.mark.parametrize(
    ("claimed", "value", "verdict", "shown"),
    [
        ("86", 86.25, "holds", "86"),
        ("87", 86.5, "holds", "86.5"),
        ("86", 86.51, "fails", "87"),
        ("86.0", 86.25, "fails", "86.2"),
        (86, 86.25, "fails", "86.25"),
        (30, 0.1 * 3 * 100, "holds", "30"),
        (10**15, 10**15 + 1, "fails", str(10**15 + 1)),
        (Decimal("0.50"), 0.54, "fails", "0.54"),
        ("$1,234.5", 1234.54, "holds", "1234.5"),
        ("85%", 85.2, "holds", "85"),
        (True, 1, "holds", "1"),
        ("qwen", "qwen", "holds", "qwen"),
        ("3", "three", "fails", "three"),
        ("3", float("inf"), "fails", "inf"),
        ("0", None, "cannot be checked", None),
    ],
)
def test_a_figure_is_compared_at_its_own_precision(claimed, value, verdict, shown):
    result = compare_claim("a claim", claimed, value, "")
    assert (result.verdict, result.shown) == (verdict, shown)


@pytest.fixture
def ask(tmp_path):
    log, claims = tmp_path / "log.jsonl", tmp_path / "c.toml"
    log.write_text('{"ok":true,"n":[1,2]}\n{"ok":false,"n":[9],"x":NaN,"t":"\\ud83d"}\n')

    def run(query, equals=1, encoding="utf-8"):
        text = f"[[claim]]\r\ntext = 'it'\r\nquery = {json.dumps(query)}\r\nequals = {equals}\r\n"
        claims.write_bytes(text.encode(encoding))
        return audit(log, passed="ok", claims=claims, store=tmp_path / "store").claims[0]

    return run


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_claims_read_both_tables_however_the_file_was_saved(ask, encoding):
    query = (
        "select median(value) + (select count(*) from events join runs on run = name"
        " where kind = 'check' and events.data ->> 'ok') from runs, json_each(data, '$.n');"
    )
    assert ask(query, 3, encoding).verdict == "holds"


@pytest.mark.parametrize(
    "query",
    [
        "select count(*) from events",
        "select count(DATA) from events",
        "with e(a, b, c, d) as (select * from events) select count(d) from e",
        "select count(*) from events natural join events as same",
    ],
)
def test_events_have_their_data_for_every_query_that_reads_it(ask, query):
    assert ask(f"select ({query}) > 0").verdict == "holds"


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("delete from runs", "can only select"),
        ("attach 'FOLDER/new.db' as other", "can only select"),
        ("pragma hard_heap_limit = 0", "can only select"),
        ("select 1; select 2", "one statement"),
        ("select passed from runs", "one number or text"),
        ("select cost from runs", "no such column: cost. The tables are"),
        ("select length(zeroblob(900000000) || 'x')", "--max-claim-memory"),
        ("with n(i) as (select 1 union all select i + 1 from n) select max(i) from n", "seconds"),
        (
            "with n(i) as (select 1 union all select i + 1 from n)"
            " select count(distinct hex(zeroblob(100000)) || i) from n",
            "--max-claim-memory",
        ),
    ],
)
def test_a_query_can_only_read_and_within_limits(ask, monkeypatch, tmp_path, query, told):
    monkeypatch.setenv("STILLFRAME_MAX_CLAIM_SECONDS", "1" if told == "seconds" else "30")
    monkeypatch.setenv("STILLFRAME_MAX_CLAIM_MEMORY", "16")
    with pytest.raises(BadInput, match=told):
        ask(query.replace("FOLDER", str(tmp_path)))
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize(
    "text",
    ["", "claim = []", "[[claim]\n", "[[claim]]\ntext='a'\nquery='select 1'\nequal=1"],
)
def test_a_file_that_is_no_list_of_claims_is_refused(cli, text):
    (cli.folder / "c.toml").write_text(text)
    assert "`equals`" in cli("audit", "x", "--claims", "c.toml", code=2).stderr


def test_a_file_is_held_to_the_figures_that_it_states(samples, tmp_path):
    def verdicts(path):
        return {claim.verdict for claim in audit(path, store=tmp_path / "store").claims}

    assert verdicts(samples / "inspect/popularity.eval") == {"holds"}
    assert verdicts(samples / "atif/terminus2-summarization.cont-1.json") == {"cannot be checked"}
    log = json.loads((samples / "inspect/browser.json").read_text())
    log["samples"][0]["scores"]["includes"]["value"] = "I"
    (tmp_path / "log.json").write_text(json.dumps(log))
    [finding] = audit(tmp_path / "log.json", store=tmp_path / "store").findings
    assert "includes.accuracy in log.json: claimed 1, recomputed 0" in finding.message
