import shlex

from stillframe import Snapshot
from stillframe._api.publish import Policy, publish
from stillframe._core.evidence.datamodel.events import to_entry
from tests.fixtures.bundles import all_text, edit
from tests.fixtures.viewer import EMAIL, PHONE


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def command_in(line):
    return shlex.split(line.partition(": stillframe ")[2])


def test_redact_slice_and_publish_end_in_a_bundle_that_verifies(shop, view, cli, tmp_path):
    shop(name="books")

    @view("books")
    async def closed(screen):
        await screen.press("r")
        await screen.press("y", "n")
        await screen.looks_like("redact")
        await screen.press("escape", "j")
        await screen.pilot.double_click(offset=screen.locate("Ferry"))
        await screen.press("h")
        await screen.until("places")
        await screen.looks_like("hide")
        await screen.press("enter", "]", "u", "[", "v")
        assert "Ferry" not in screen.text
        assert "⟦SECRET1⟧" in screen.text
        await screen.press("k")
        assert "outside the slice" in screen.text
        await screen.press("G")
        await screen.looks_like("steps-public")
        await screen.press("v")
        assert screen.marked("underline") == [EMAIL] * 2
        await screen.press("p")
        await screen.looks_like("publish")
        await screen.press("enter")
        await screen.looks_like("published")

    check, again = map(command_in, closed.workspace.close())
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
    async def closed(screen):
        await screen.press("j", "[", "p", "enter")
        assert "Published 2 of 3 attempts" in screen.text

    shop(series="nightly")
    cli(*command_in(closed.workspace.close()[1])[:-1], "again")
    assert files(tmp_path / "again") == files(tmp_path / "nightly-evidence")


def test_a_dragged_selection_is_hidden_and_unpublished_choices_are_kept(shop, view, tmp_path):
    shop(name="books")

    @view("books", step=2)
    async def closed(screen):
        x, y = screen.locate("Slow Ferry")
        await screen.pilot.mouse_down(offset=(x, y))
        await screen.pilot.hover(offset=(x + 9, y))
        await screen.pilot.mouse_up(offset=(x + 9, y))
        await screen.press("h", "enter", "r", "j", "n")

    [resume] = map(command_in, closed.workspace.close())
    policy = Policy.load(tmp_path / resume[3])
    assert (policy.hide, policy.keep) == (("Slow Ferry",), (EMAIL,))

    @view("books", policy=policy)
    async def _(screen):
        await screen.press("r")
        assert "1 rejected" in screen.text


def test_a_folder_that_is_taken_is_left_alone(shop, view, tmp_path):
    shop(name="books")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("keep")

    @view("books", size=(100, 24))
    async def _(screen):
        await screen.press("p")
        await screen.type("mine")
        await screen.press("enter")
        assert "mine is there already" in screen.text

    assert list(files(tmp_path / "mine").values()) == [b"keep"]


def test_a_bundle_shows_its_holes_and_whether_it_verifies(shop, store, view, tmp_path):
    shop(name="books")
    publish("books", out=tmp_path / "out", policy=Policy(steps="2:"), store=store.path)

    @view("out")
    async def _(screen):
        assert "step 2 of 3" in screen.text
        await screen.press("j")
        await screen.looks_like("steps-bundle")
        await screen.press("e", "G", "g", "escape", "r")
        assert "This is a bundle already" in screen.text

    edit(tmp_path / "out/runs/1/events.jsonl", "Buy", "Pay")

    @view("out")
    async def _(screen):
        assert "DOES NOT VERIFY" in screen.text
        await screen.press("i")
        assert "events.jsonl" in screen.text


def test_one_key_hides_a_value_that_is_still_shown(stored, view, tmp_path):
    numbers = [f"{1000 + n * 79}-{5000 + n}" for n in range(52)]
    page = "\n".join(["Welcome back, Ingrid Valdemarsen", "Employer: Quillon Marine", *numbers])
    stored(to_entry(Snapshot(text=page)), name="account")

    @view("account")
    async def closed(screen):
        await screen.press("R")
        await screen.until("Quillon")
        await screen.press("y", "y", "u", "G", "k", "right", "right", "y")
        await screen.looks_like("review")
        await screen.press("p", "enter")
        await screen.until("Published")

    text = all_text(tmp_path / "account-evidence")
    assert [it for it in ["Quillon", "Ingrid", *numbers] if it not in text] == [
        "Quillon",
        numbers[-2],
    ]
