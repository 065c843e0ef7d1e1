import json

import pytest

import stillframe
from stillframe._api.run_command import record_run
from stillframe._core.evidence.run import Header, Tap

CHECKING = "from stillframe import check\n"
RECORDED = "check('item', True); check('item', False)"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (f"{RECORDED}; check('new', False)", "'new' failed, and was not made when"),
        (f"{RECORDED}; check('new', True)", "'new' passed, and was not made when"),
        (
            "check('item', False); check('item', False)",
            "(number 1 of that name) failed, and passed",
        ),
        ("check('item', True)", "(number 2 of that name) was not made, and failed"),
    ],
)
def test_a_new_changed_or_missing_check_fails(service, agents, source, said):
    agents.record(service.url, CHECKING + RECORDED, code=None)
    assert said in agents.replay(CHECKING + source, code=1).stderr


def test_a_check_that_is_named_after_a_bound_value_is_the_same_check(service, agents):
    source = f"{CHECKING}import uuid; name = uuid.uuid4(); check(name, ask(f'I am {{name}}'))"
    agents.record(service.url, source)
    assert agents.replay().report["as_recorded"]


@pytest.fixture
def checked_block(store):
    with stillframe.record("block", store=store) as block:
        block.check("price", True)


@pytest.mark.parametrize("checks", [{"price": False}, {"price": True, "stock": False}])
def test_a_new_or_changed_check_fails_a_block(checked_block, store, checks):
    with (
        pytest.raises(stillframe.Diverged, match="failed, and"),
        stillframe.replay("block", store=store) as block,
    ):
        for name, ok in checks.items():
            block.check(name, ok)


def test_a_block_names_a_check_that_it_did_not_make_again(checked_block, store, capsys):
    with stillframe.replay("block", store=store) as block:
        block.check("price", True)
    assert block.result.as_recorded
    assert "Not checked" not in capsys.readouterr().err
    with stillframe.replay("block", store=store) as block:
        pass
    assert "could not be made again: 'price'" in capsys.readouterr().err
    assert (block.result.ok, block.result.as_recorded) == (True, False)


@pytest.mark.parametrize("live", [False, True])
def test_a_scripts_check_is_named_as_not_made_again(service, agents, cli, monkeypatch, live):
    monkeypatch.chdir(cli.folder)
    header = Header(
        command=tuple(agents.script("ask('hello')")), taps=(Tap(name="API", url=service.url),)
    )
    saved = stillframe.Check(name="saved", ok=True, by="script")
    record_run(stillframe.Store(cli.store), header, judge=lambda _: [saved])
    told = cli("replay", "last", "--json", *(["--live", "API"] if live else [])).stderr
    assert "Not checked: 1 check of the recording could not be made again: 'saved'." in told
    assert "as recorded" not in told
    assert "'saved'" in json.loads(told.splitlines()[-1])["runs"][0]["unchecked"][0]
