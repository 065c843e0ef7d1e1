import re

from stillframe._api.retest import retest
from tests.fixtures.retest import chat, click
from tests.fixtures.viewer import shopping


def test_two_runs_stand_side_by_side_with_the_disagreement_marked(shop, view):
    shop(name="north")
    shop(*shopping(("Travel", "The Slow Ferry South")), name="south", ok=False)

    @view("north")
    async def _(screen):
        await screen.press("x")
        assert "There is no divergence" in screen.text
        await screen.press("c")
        await screen.looks_like("pick")
        await screen.press("enter")
        await screen.looks_like("compare")
        await screen.press("d")
        assert "The decision differs" in screen.text
        await screen.press("d", "j")
        assert "This run has no step 3." in screen.text
        await screen.press("k", "o")
        assert "south  step 2 of 2" in screen.text
        await screen.press("escape", "escape", "x")
        assert "north  step 2 of 3" in screen.text
        assert "≠ 1 of 2 steps" in screen.text


def test_a_run_stands_beside_all_its_retests(shop, store, scripted_model, view):
    shop(name="books")
    answers = {name: chat(click(name), tokens=300) for name in ("a1", "a2")}
    always = {name: scripted_model(lambda _, reply=reply: reply) for name, reply in answers.items()}
    models = [f"{server.url}#always-{name}" for name, server in always.items()]
    retest("books", models=models, noise=False, store=store.path)

    @view("books", size=(120, 24))
    async def _(screen):
        await screen.until("task ")
        assert screen.text.split("\n")[2].split()[:4] == ["steps", "▲≠", "≠", "≠"]
        await screen.press("c", "enter")
        await screen.until("│ books@always-a2")
        assert "They first part at step 1." in screen.text
        await screen.press("x")
        await screen.until("│ books@always-a1")
        assert re.search(r'2 +click link "The Slow Ferry North" +≠ another .* = click', screen.text)
        assert screen.marked()[1:] == ["→Home", "→The Slow Ferry North"]
        await screen.press("tab")
        assert "│ books@always-a2" in screen.text
        await screen.press("enter")
        assert "books  step 2 of 3" in screen.text
        assert "≠ books@always-a1: another element" in screen.text
