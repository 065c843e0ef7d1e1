import shlex

from stillframe._api.publish import Policy, publish
from tests.fixtures.bundles import all_text, edit
from tests.fixtures.viewer import EMAIL, PHONE


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def command_in(line):
    return shlex.split(line.partition(": stillframe ")[2])


def test_redact_slice_and_publish_end_in_a_bundle_that_verifies(shop, view, cli, tmp_path):
    shop(name="books")

    @view("books")
    async def closed(it):
        await it.press("r")
        await it.press("y", "n")
        await it.looks_like("redact")
        await it.press("escape", "j")
        await it.pilot.double_click(offset=it.place("Ferry"))
        await it.press("h")
        await it.until("places")
        await it.looks_like("hide")
        await it.press("enter", "]", "u", "[", "v")
        assert "Ferry" not in it.text
        assert "⟦SECRET1⟧" in it.text
        await it.press("k")
        assert "outside the slice" in it.text
        await it.press("G")
        await it.looks_like("steps-public")
        await it.press("v")
        assert it.marked("underline") == [EMAIL] * 2
        await it.press("p")
        await it.looks_like("publish")
        await it.press("enter")
        await it.looks_like("published")

    check, again = map(command_in, closed.last_words())
    assert "The bundle verifies" in cli(*check).stdout
    bundle = tmp_path / "books-evidence"
    text = all_text(bundle)
    assert [word in text for word in (EMAIL, "Ferry", "Mystery", PHONE)] == [False] * 3 + [True]
    cli(*again[:-1], "again")
    assert files(tmp_path / "again") == files(bundle)
    assert (tmp_path / again[3]).stat().st_mode & 0o777 == 0o600


def test_a_series_is_sliced_by_run_and_can_be_made_again_after_it_grows(shop, view, cli, tmp_path):
    for _ in range(3):
        shop(series="nightly")

    @view("nightly")
    async def closed(it):
        await it.press("j", "[", "p", "enter")
        assert "Published 2 of 3 attempts" in it.text

    shop(series="nightly")
    cli(*command_in(closed.last_words()[1])[:-1], "again")
    assert files(tmp_path / "again") == files(tmp_path / "nightly-evidence")


def test_a_dragged_selection_is_hidden_and_unpublished_choices_are_kept(shop, view, tmp_path):
    shop(name="books")

    @view("books", step=2)
    async def closed(it):
        x, y = it.place("Slow Ferry")
        await it.pilot.mouse_down(offset=(x, y))
        await it.pilot.hover(offset=(x + 9, y))
        await it.pilot.mouse_up(offset=(x + 9, y))
        await it.press("h", "enter", "r", "j", "n")

    [resume] = map(command_in, closed.last_words())
    policy = Policy.load(tmp_path / resume[3])
    assert (policy.hide, policy.keep) == (("Slow Ferry",), (EMAIL,))

    @view("books", policy=policy)
    async def _(it):
        await it.press("r")
        assert "1 rejected" in it.text


def test_a_folder_that_is_taken_is_left_alone(shop, view, tmp_path):
    shop(name="books")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("keep")

    @view("books", size=(100, 24))
    async def _(it):
        await it.press("p")
        await it.type("mine")
        await it.press("enter")
        assert "mine is there already" in it.text

    assert list(files(tmp_path / "mine").values()) == [b"keep"]


def test_a_bundle_shows_its_holes_and_whether_it_verifies(shop, store, view, tmp_path):
    shop(name="books")
    publish("books", out=tmp_path / "out", policy=Policy(steps="2:"), store=store.path)

    @view("out")
    async def _(it):
        assert "step 2 of 3" in it.text
        await it.press("j")
        await it.looks_like("steps-bundle")
        await it.press("e", "G", "g", "escape", "r")
        assert "This is a bundle already" in it.text

    edit(tmp_path / "out/runs/1/events.jsonl", "Buy", "Pay")

    @view("out")
    async def _(it):
        assert "DOES NOT VERIFY" in it.text
        await it.press("i")
        assert "events.jsonl" in it.text
