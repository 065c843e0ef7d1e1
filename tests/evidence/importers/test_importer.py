"""Finding importers, and what one from a plug-in can and cannot do."""

import json
import pkgutil
from pathlib import Path

import pytest

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers import formats
from stillframe._core.evidence.importers.importer import all_importers
from stillframe._core.evidence.importers.origin import origin_of, record_of
from stillframe._core.evidence.store.check import check_run

EXAMPLE = Path(__file__).parents[3] / "examples/plugin/stillframe_example/importer.py"
EPISODE = {
    "acme_log": 1,
    "task": "Find a book",
    "solved": True,
    "turns": [{"reply": "OK", "click": "Books"}, {"reply": "Done"}],
}
HAR = {"log": {"entries": [{"request": {"method": "GET", "url": "http://a.test/"}}]}}


def plugin(read="runs.add([Note(text='hi')])", recognises="True", name="'a demo'"):
    return f"""
        from stillframe import Note, Response
        from stillframe.plugins.importers import Importer

        def read(file, runs):
            {read}

        PLUGIN = Importer({name}, lambda file: {recognises}, read)
    """


@pytest.fixture
def example(install_plugin):
    install_plugin("importers", EXAMPLE.read_text("utf-8") + "\nPLUGIN = IMPORTER")


def test_each_file_of_the_folder_is_one_importer_with_its_own_turn():
    modules = [module.name for module in pkgutil.iter_modules(formats.__path__)]
    importers = list(all_importers())
    assert sorted(i.read.__module__.rpartition(".")[2] for i in importers) == modules
    assert len({importer.order for importer in importers}) == len(importers)


def test_the_example_reads_a_log_however_it_was_saved(example, imported):
    lines = [json.dumps(EPISODE), json.dumps(EPISODE | {"solved": False})]
    first, second = imported("\r\n".join(lines).encode("utf-16"))
    assert [[event.kind for event in step.events] for step in first.steps()] == [
        ["prompt", "response", "effect"],
        ["response", "check"],
    ]
    assert (first.summary.passed, second.summary.passed) == (True, False)
    assert {event.source.place for event in second.events()} == {"line 2"}
    assert (origin_of(first).format, record_of(first)) == ("an Acme log", {"task": "Find a book"})
    assert not check_run(first)


def test_the_commands_use_a_plugin_unless_plugins_are_off(example, cli):
    (cli.folder / "acme.json").write_text(json.dumps(EPISODE))
    (cli.folder / "other.json").write_text('{"a": 1}')
    assert "(an Acme log). 1 of 1 passed" in cli("import", "acme.json").stdout
    assert "an Acme log" in cli("import", "other.json", code=2).stderr
    cli.env["STILLFRAME_PLUGINS"] = "off"
    assert "an Acme log" not in cli("import", "acme.json", code=2).stderr


def test_a_plugins_own_error_is_passed_on(example, imported):
    with pytest.raises(BadInput, match=r"file: it is from a newer Acme"):
        imported(EPISODE | {"acme_log": 2})


def test_a_run_gets_its_times_and_outcome(install_plugin, imported):
    events = "(Response(text=text, time=n) for n, text in file.lines() if file.head)"
    install_plugin("importers", plugin(f"runs.add({events}, started=1e9, exit_code=3)"))
    [run] = imported("a\r\nb\r\n")
    assert [(event.step, event.text) for event in run.events()] == [(1, "a"), (2, "b")]
    assert (run.header.started, run.summary.seconds, run.summary.passed) == (1e9, 2, False)


def test_an_event_may_be_given_twice(install_plugin, imported):
    install_plugin("importers", plugin("runs.add([Response()] * 2)"))
    assert imported("a")[0].summary.steps == 2


def test_built_in_formats_and_a_given_map_come_first(install_plugin, imported):
    install_plugin("importers", plugin())
    assert origin_of(imported(HAR)[0]).format == "HAR"
    assert origin_of(imported("a,b\n1,2\n", "[run]\neach = true")[0]).format == "CSV"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (plugin(recognises="1 / 0"), "'a demo' of plugin1 failed on .*ZeroDivisionError"),
        (plugin(recognises="'no'"), "'a demo' .* returned str, not bool"),
        (plugin("runs.add([Note(text='hi')]); {}['key']"), "'a demo' .*KeyError"),
        (plugin("yield Note(text='hi')"), "'a demo' .* returned generator"),
        (plugin("runs.add(['hi'])"), "'a demo' .* include a str"),
        (plugin("runs.add([Note(text=1)])"), "'a demo' .*Expected `str`"),
        (plugin("runs.add([], exit_code='0')"), "'a demo' .*Expected `int"),
        (plugin(name="'har'"), "'har' of plugin1 has the name of another format"),
        (plugin(name="'CSV'"), "has the name of another format"),
        (plugin(name="None"), "'plugin1' .* cannot be loaded"),
    ],
)
def test_a_faulty_plugin_is_named_and_stores_nothing(
    install_plugin, imported, store, source, message
):
    install_plugin("importers", source)
    with pytest.raises(BadInput, match=message):
        imported("some text")
    assert not store.path.exists()
