from stillframe._api.retest import retest
from tests.fixtures.retest import chat, click
from tests.fixtures.viewer import shopping


def test_two_runs_stand_side_by_side_with_the_disagreement_marked(shop, view):
    shop(name="north")
    shop(*shopping(("Travel", "The Slow Ferry South")), name="south", ok=False)

    @view("north")
    async def _(it):
        await it.press("x")
        assert "There is no divergence" in it.text
        await it.press("c")
        await it.looks_like("pick")
        await it.press("enter")
        await it.looks_like("compare")
        await it.press("o")
        assert "south  step 2 of 2" in it.text
        await it.press("escape", "escape", "x")
        assert "north  step 2 of 3" in it.text
        assert "≠ 1 of 2 steps" in it.text


def test_a_run_stands_beside_all_its_retests(shop, store, scripted_model, view):
    shop(name="books")
    answers = {name: chat(click(name), tokens=300) for name in ("a1", "a2")}
    always = {name: scripted_model(lambda _, it=it: it) for name, it in answers.items()}
    models = [f"{server.url}#always-{name}" for name, server in always.items()]
    retest("books", models=models, noise=False, store=store.path)

    @view("books", size=(120, 24))
    async def _(it):
        assert it.text.split("\n")[3].split() == ["▲≠", "≠", "≠"]
        await it.press("c", "enter", "x")
        await it.looks_like("compare-retests")
        await it.press("enter")
        assert "books  step 2 of 3" in it.text
        assert "≠ books@always-a1: another element" in it.text
