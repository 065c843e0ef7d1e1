"""The store here was recorded and sealed by stillframe 0.1.0, which left its credentials in clear.

Its agent called a mock model on loopback, which echoed one of the made-up keys in its answer.
"""

import tarfile
from pathlib import Path

import pytest

from stillframe._core.evidence.datamodel.entries import Request
from tests.fixtures.bundles import all_text, chat, records

ROOT = "8460db4bc2026137eed28dd682bc9c50f3b1cad77fb4df9ec4e615f7ae982674"
CREDENTIALS = {
    "tulip-header-value-2041": "the header X-Minimax-Api-Key, the answer and the output",
    "daisy": "the header X-PagerDuty-Token, after Bearer",
    "lilac-reply-value": "the reply's header X-Nextcloud-Token",
    "poppy": "?videos_api_key=",
    "aster": "?maxmind_secret= in a tap's URL",
    "orchid-argument": "--minimax-api-key VALUE",
    "iris-equals": "--nextcloud-password=VALUE",
}


@pytest.fixture
def old_run(store, tmp_path):
    with tarfile.open(Path(__file__).with_name("store-0.1.0.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    [run] = store.find("keys")
    stored = repr([run.header, *run.entries()])
    assert all(value in stored for value in CREDENTIALS)
    return run


@pytest.mark.parametrize("options", [["--html"], ["--kinds", "response"]])
def test_no_file_of_the_bundle_has_a_credential_and_the_root_stays(old_run, cli, tmp_path, options):
    printed = cli("publish", "keys", "--out", "out", *options).stdout
    published = all_text(tmp_path / "out") + printed
    assert [where for value, where in CREDENTIALS.items() if value in published] == []
    assert "--minimax-api-key" in published
    cli("verify", "out", "--expect", ROOT)


def test_a_run_made_from_the_old_one_hides_the_key_that_it_repeats(old_run, stored, cli, tmp_path):
    stored(*chat("Use tulip-header-value-2041."), name="retest", parent=old_run.header.id)
    cli("publish", "retest", "--out", "out")
    assert records(tmp_path / "out")[0]["messages"][0]["text"] == "Use ⟦KEY1⟧."


def test_masked_values_and_real_paging_tokens_stay(published):
    headers = ("X-Minimax-Api-Key", "REDACTED"), ("X-Next-Token", "two"), ("Max-Forwards", "ten")
    out = published(Request(method="GET", target="/?page_token=two", headers=headers))
    assert "⟦" not in (out / "runs/1/entries.jsonl").read_text("utf-8")
