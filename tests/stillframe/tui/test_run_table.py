import json
import re

from tests.fixtures.viewer import shopping


def test_a_file_s_runs_are_sorted_and_filtered_by_task_and_answer(view, tmp_path):
    rows = [("Find tea", "Green", True), ("Add milk", "Done", False), ("Find cake", "None", False)]
    lines = (
        json.dumps({"task": task, "answer": answer, "success": ok}) for task, answer, ok in rows
    )
    (tmp_path / "results.jsonl").write_text("\n".join(lines))

    def list_tasks(screen):
        return re.findall(r"(?m)^ \d+ +(\w+ \w+)", screen.text)

    @view(str(tmp_path / "results.jsonl"), size=(120, 24), passed="success")
    async def _(screen):
        assert re.search(r"Find tea +Green +✓ passed", screen.text)
        assert "Tokens" not in screen.text
        await screen.press("s")
        assert list_tasks(screen) == ["Add milk", "Find cake", "Find tea"]
        await screen.pilot.click(offset=screen.locate("Answer"))
        await screen.until("by answer")
        await screen.press("S")
        assert list_tasks(screen) == ["Find cake", "Find tea", "Add milk"]
        await screen.press("/")
        await screen.type("find -green")
        await screen.press("enter", "enter")
        await screen.until("task   Find cake\n answer None")


def test_a_finding_in_a_series_leads_to_its_step(shop, view):
    shop(series="nightly")
    shop(*shopping(("Travel", "A book that is not there", "Buy")), series="nightly")

    @view("nightly")
    async def _(screen):
        await screen.press("a")
        assert "Audit of 2 runs" in screen.text
        assert "so far" not in screen.text
        await screen.press("enter")
        assert "nightly/2  step 2 of 3" in screen.text
        assert "\n ! " in screen.text
