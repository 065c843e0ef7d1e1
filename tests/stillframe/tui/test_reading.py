"""Each `@view(...)` opens the viewer and drives it at once with the function below it."""

import json
import sys

import pytest

from stillframe._core.evidence.datamodel.entries import Exit, Output
from stillframe._core.evidence.datamodel.events import Note, Snapshot, to_entry
from stillframe._core.evidence.run import Header
from stillframe.demo import SHIPPED_RUN_PATH
from stillframe.tui.app import Viewer
from tests.fixtures.viewer import asking, shopping


def test_a_narrow_terminal_stacks_the_panes_and_the_keys_step(shop, view):
    shop(name="books")

    @view("books")
    async def _(screen):
        await screen.press("j", "k")  # This clears the hint on pictures.
        await screen.looks_like("steps")
        for key, step in ("j", 2), ("down", 3), ("j", 3), ("k", 2), ("up", 1), ("G", 3), ("g", 1):
            await screen.press(key)
            assert f"step {step} of 3" in screen.text
        await screen.press("?")
        await screen.looks_like("help")
        await screen.press("escape", "e", "j", "j")
        await screen.looks_like("entries")
        await screen.press("escape", "i")
        await screen.looks_like("about")
        await screen.press("q")
        assert screen.app.return_code == 0


def test_a_wide_terminal_has_the_panes_side_by_side_and_takes_the_mouse(shop, view):
    shop(name="books")

    @view("books", size=(160, 24), step=2)
    async def _(screen):
        await screen.looks_like("steps-wide")
        await screen.pilot.click(offset=screen.locate('click link "Buy"'))
        await screen.until("step 3 of 3")
        await screen.pilot.click(offset=(9, 2))
        await screen.until("step 1 of 3")
        await screen.pilot.resize_terminal(80, 24)
        await screen.settle()
        await screen.looks_like("steps")


def test_the_page_as_a_difference_and_the_prompt_as_what_is_new(shop, view):
    shop(name="books")

    @view("books", size=(100, 24), step=3)
    async def _(screen):
        await screen.press("d", "o")
        await screen.looks_like("steps-changes")


def test_without_colour_the_chosen_element_still_stands_out(shop, view, monkeypatch):
    shop(name="books")
    monkeypatch.setenv("NO_COLOR", "1")

    @view("books")
    async def _(screen):
        assert screen.app.no_color
        await screen.press("j", "k")
        await screen.looks_like("steps")


def test_the_palette_runs_a_command_by_its_name(shop, view):
    shop(name="books")

    @view("books")
    async def _(screen):
        await screen.press("ctrl+p")
        await screen.type("Last step")
        await screen.until("follow a run")
        await screen.until("key G")
        while "key k" in screen.text or "key i" in screen.text:
            await screen.settle()
        await screen.press("enter")
        await screen.until("step 3 of 3")


def test_the_store_is_a_list_to_filter_and_a_series_has_its_summary(shop, view):
    shop(name="books")
    for seconds in 20.0, 35.0, 80.0:
        shop(series="nightly", ok=seconds < 50, seconds=seconds)

    @view()
    async def _(screen):
        await screen.looks_like("runs")
        await screen.press("i")
        await screen.looks_like("runs-summary")
        await screen.press("i")
        await screen.press("/")
        await screen.type("pixel failed")
        await screen.looks_like("runs-filter")
        await screen.press("enter", "enter")
        assert "nightly/3  step 1 of 3" in screen.text
        await screen.press("escape")
        assert "1 of 4 runs" in screen.text


def test_an_empty_store_says_how_to_begin(view):
    @view()
    async def _(screen):
        await screen.press("j", "enter", "r", "p", "c")
        assert "There is no run. Try `stillframe demo`." in screen.text


def test_a_run_with_no_step_says_so(stored, view):
    stored(Output(stream="stdout", body=b"only this"), name="quiet")

    @view("quiet")
    async def _(screen):
        await screen.press("j", "G", "e", "s", "f", "[", "d")
        assert "This run has no step" in screen.text
        await screen.press("i")
        assert "only this" in screen.text


def test_search_and_jumps_reach_the_whole_run(shop, view):
    route = "Travel", "A book that is not there", "Buy"
    printed = Output(stream="stdout", body=b"receipt 77\n")
    shop(*shopping(route, error="the button is covered"), printed, name="books")

    @view("books")
    async def _(screen):
        await screen.press("/")
        await screen.type("ferry south")
        await screen.press("enter")
        await screen.looks_like("steps-search")
        await screen.press("escape", "f")
        assert "step 3 of 3" in screen.text
        assert "✗ the button is covered" in screen.text
        await screen.press("a")
        assert "step 2 of 3" in screen.text
        assert "\n ! " in screen.text
        for text, told in ("receipt", "In stdout: receipt 77"), ("Ferry south", "is nowhere"):
            await screen.press("/")
            await screen.type(text)
            await screen.press("enter")
            assert told in screen.text
        await screen.press(":", "9", "enter")
        assert "There is no step 9" in screen.text


def test_a_run_that_is_being_recorded_is_followed_to_its_end(store, view):
    with store.begin(Header(name="live")) as writer:
        request, *reply = asking(2, "second question", "second answer")
        writer.append(*asking(1, "first question", "first answer"))

        @view("live")
        async def _(screen):
            await screen.press("G")
            assert "recording, following" in screen.text
            writer.append(request)
            await screen.until("Waiting for the model")
            assert "✗" not in screen.text
            writer.append(*reply)
            await screen.until("second answer")
            await screen.press("k")
            writer.append(*asking(3, "third question", "third answer"))
            writer.finish(Exit(code=0))
            await screen.until("✓ passed")
            await screen.until("step 1 of 3")


def test_a_file_opens_with_no_store(samples, view, tmp_path):
    @view(str(samples / "inspect/browser.json"), step=2)
    async def _(screen):
        assert "→Work" in screen.marked()
        await screen.press("p")
        assert "stillframe import" in screen.text

    assert not (tmp_path / ".stillframe").exists()


def test_the_demo_recording_opens_with_its_response_in_sight(view):
    @view(str(SHIPPED_RUN_PATH))
    async def _(screen):
        assert '"target": "Travel"' in screen.text
        assert "→Travel" in screen.marked()


HOSTILE = {
    "[/": "[/",
    "[bold]x[/bold] [@click=app.quit]y[/] $accent": "[bold]x[/bold] [@click=app.quit]y[/] $accent",
    "\x1b[2J\x1b]0;x\x07\x9b": r"\x1b[2J\x1b]0;x\x07\x9b",
    "</script>=1+1": "</script>=1+1",
    "a\u202eb\ud83d": r"a\u202eb\ud83d",
}


def test_hostile_text_shows_as_that_text_on_every_screen(shop, view):
    text, shown = " ".join(HOSTILE), " ".join(HOSTILE.values())
    page, note = Snapshot(title=text, url=text, text=text), Note(text=text)
    printed = Output(stream="stdout", body=text.encode(errors="backslashreplace"))
    shop(to_entry(page), *asking(1, text, text), to_entry(note), printed, name="[bold]odd")
    shop(name="plain")

    @view("[bold]odd", size=(260, 24))
    async def _(screen):
        await screen.press("l")
        await screen.until("\n answer ")
        assert screen.text.count(shown) == 8  # Twice in the task bar, and six times in panes.
        assert "[bold]odd" in screen.text
        for keys in ["i"], ["escape", "c", "enter"], ["escape", "e", "j"]:
            await screen.press(*keys)
            assert "[bold]x[/bold] [@click=app.quit]y[/]" in screen.text
            assert screen.text.replace("\n", "").isprintable()
        await screen.press("escape", "/", "[", "/", "enter")
        assert "In the snapshot: [/ [bold]" in screen.text


def test_a_hole_that_a_page_wrote_is_not_shown_as_one(shop, view):
    shop(to_entry(Snapshot(text="mail ⟦EMAIL1⟧")), name="forged")

    @view("forged")
    async def _(screen):
        for keys in [], ["v"]:
            await screen.press(*keys)
            assert "mail ⟦EMAIL1⟧" in screen.text
            assert "⟦EMAIL1⟧" not in screen.marked()


@pytest.mark.parametrize("filler", ["a line of the page\n", "one-endless-line-"])
def test_a_field_of_five_megabytes_is_not_cut(shop, view, filler):
    shop(to_entry(Snapshot(text=filler * (5_000_000 // len(filler)) + " THE END")), name="big")

    @view("big")
    async def _(screen):
        assert "THE END" not in screen.text
        await screen.press("end")
        assert "END" in screen.text


def test_a_damaged_step_shows_as_damaged_and_the_others_open(shop, store, view):
    long = json.dumps({"text": "page " * 2000})
    shop(*asking(1, "a", "first"), *asking(2, "b", long), *asking(3, "c", "third"), name="hurt")
    [blob] = store.path.glob("blobs/*/*")
    blob.unlink()

    @view("hurt")
    async def _(screen):
        assert "first" in screen.text
        assert "DAMAGED" not in screen.text
        await screen.press("f")
        assert "step 2 of 3" in screen.text
        assert "DAMAGED" in screen.marked()
        await screen.press("j")
        assert "third" in screen.text


def test_the_zoom_follows_the_focus_and_ctrl_c_says_how_to_quit(shop, view, monkeypatch):
    shop(name="books")
    toasts = []
    monkeypatch.setattr(Viewer, "notify", lambda _, message: toasts.append(message))

    @view("books")
    async def _(screen):
        await screen.press("z", "tab")
        assert "Response" in screen.text and "Prompt" not in screen.text
        await screen.press("shift+tab", "shift+tab")
        assert "Prompt" in screen.text and "Response" not in screen.text
        await screen.press("escape", "ctrl+c")
        assert "Page" in screen.text and "Response" in screen.text
        assert [message[:8] for message in toasts] == ["q quits."]


def test_deeply_nested_json_opens_and_the_recursion_limit_is_given_back(shop, view):
    nested = json.loads("[" * 500 + '"the core"' + "]" * 500)
    shop(to_entry(Note(text="nested", data=nested)), name="deep")
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    try:

        @view("deep")
        async def _(screen):
            assert "note nested" in screen.text

        assert sys.getrecursionlimit() == 1000
    finally:
        sys.setrecursionlimit(limit)
