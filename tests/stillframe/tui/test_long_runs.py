"""Runs whose prompts repeat a long history."""

import pytest
from textual.app import active_app

from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.step_index.stored import read_and_index
from stillframe.tui.screens import steps
from stillframe.tui.step_cursor import LAST_STEP, StepCursor, read_steps
from stillframe.tui.step_index import StepIndex
from tests.fixtures.long_runs import long_chat
from tests.fixtures.viewer import EMAIL, asking


@pytest.fixture
def chat(shop):
    """One step, whose second message is too long to be shown at once."""
    history = [
        {"role": "user", "content": f"Long ago, {EMAIL} wrote:\n" + f"{'word ' * 12}\n" * 3500},
        {"role": "assistant", "content": "Noted."},
    ]
    return shop(*asking(1, "And now?", "Done.", history), name="chat")


def test_a_long_history_is_folded_until_it_is_asked_for(chat, view):
    @view("chat", size=(120, 30))
    async def _(screen):
        for text in "4 messages, 1 folded", "⋯ 1 earlier message: m unfolds", "Noted.", "And now?":
            await screen.until(text)
        await screen.press("m", "shift+tab", "home")
        await screen.until("\n Long ago")
        await screen.press("m")
        await screen.until("⋯ 1 earlier message")


def test_a_search_says_that_its_match_is_folded(chat, view):
    @view("chat", size=(120, 30))
    async def _(screen):
        await screen.press("/")
        await screen.type("ago,")
        await screen.press("enter")
        await screen.until("⋯ 1 earlier message, with the match")
        await screen.press("m")
        await screen.until("\n Long ago,")


def test_the_public_view_unfolds_only_what_would_be_published(chat, view):
    @view("chat", size=(120, 30))
    async def _(screen):
        await screen.press("v")
        await screen.until("⋯ 1 earlier message")
        await screen.press("m", "shift+tab", "home")
        await screen.until("Long ago, ⟦EMAIL1⟧ wrote")
        assert EMAIL not in screen.text


def test_the_last_step_of_an_indexed_run_is_reached_with_no_reading(store):
    with store.begin(Header(name="long")) as writer:
        writer.append(*long_chat(20))
        cursor = StepCursor(StepIndex(writer.finish(Exit(code=0), read=read_and_index)))
    cursor.go_to(LAST_STEP)
    assert cursor.number == 20


@pytest.mark.parametrize(("count", "is_small"), [(2, True), (20, False)])
def test_what_the_prompts_repeat_counts_against_an_automatic_audit(shop, count, is_small):
    history = [{"role": "user", "content": "word " * 200_000}]
    calls = (asking(number, "And now?", "Done.", history) for number in range(1, count + 1))
    index = StepIndex(shop(*(entry for call in calls for entry in call)))
    list(index.read())
    assert index.is_small == is_small


def test_the_reading_that_a_search_put_off_still_finds_damage(store, view, monkeypatch):
    with store.begin(Header(name="long")) as writer:
        writer.append(*long_chat(20))
        run = writer.finish(Exit(code=0), read=read_and_index)
    data = bytearray(run.journal_path.read_bytes())
    data[len(data) // 2] ^= 1
    run.journal_path.write_bytes(data)
    readings = []

    def read_only_the_second_time(job, *rest):
        readings.append(job)
        if len(readings) == 1:
            job.call_on_ui_thread(lambda: active_app.get().screen._jumps.start_search("no such"))
            job.sleep(60)
        read_steps(job, *rest)

    monkeypatch.setattr(steps, "read_steps", read_only_the_second_time)

    @view("long")
    async def _(screen):
        await screen.press("f")
        await screen.until("DAMAGED")
