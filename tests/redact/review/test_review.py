import json
import shlex

from stillframe import Draft, Effect, Element, Policy, Snapshot
from stillframe._core.evidence.datamodel.events import to_entry
from tests.fixtures.bundles import all_text, call, chat, socket

PAGE = """<nav><a href="/settings">Account settings</a></nav><p>Welcome back, Ingrid Valdemarsen</p>
<dl><dt>Nickname</dt><dd>biscuit</dd><dt>Joined us</dt><dd>19 March 1987</dd></dl>
<p>It goes to 14 Alder Wharf, Leeds.</p><p>Meter 4471 0093 2210</p><li>Type 2 diabetes</li>
<div data-x="q7Lm2Zp9Lx4T"></div><input name="memorable" value="otter bridge">
<p>Write to ingrid@fjordpost.example</p>"""
TREE = '- textbox "Employer" [ref=e5]: Quillon Marine\n- button "Save changes" [ref=e6]'
FRAME = "8F3A61C09B7D4E25A1C6F0937B2D5E48"
LIBRARY_PROMPT = "You Are Browser Pilot. Prefer Shadow Roots, as Example Corp does.\n" * 80


def account():
    field = Element(role="textbox", name="Search")
    event = {"method": "Page.frameResized", "params": {"frameId": FRAME, "cause": "formPost"}}
    script = {"method": "Runtime.evaluate", "params": {"expression": "h('a8F3k2Lq9Zx1');" * 300}}
    return [
        to_entry(Snapshot(text=PAGE)),
        to_entry(Snapshot(text=TREE)),
        to_entry(Effect(action="type", element=field, value="new home")),
        *chat([{"role": "system", "content": LIBRARY_PROMPT}, {"role": "user", "content": FRAME}]),
        *socket(("service", event), ("agent", {"id": 1} | script)),
        *call("/me", "", {"note": "sertraline daily"}),
    ]


def listed(draft, max_rows=50):
    return {it.value: it.reason for row in draft.review(max_rows).rows for it in row.values}


def test_what_no_rule_took_is_listed_with_its_reason_and_nothing_else_is(stored, store):
    stored(*account())
    draft = Draft("last", store=store)
    found = listed(draft)
    assert list(found)[:2] == ["otter bridge", "new home"]
    assert found == {
        "otter bridge": "secret",
        "new home": "typed",
        "q7Lm2Zp9Lx4T": "random",
        "biscuit": "personal",
        "Quillon Marine": "personal",
        "14 Alder Wharf, Leeds": "address",
        "19 March 1987": "birth",
        "4471 0093 2210": "number",
        "Ingrid Valdemarsen": "name",
        "Meter": "name",
        "sertraline daily": "traffic",
        "Type 2 diabetes": "text",
    }
    draft.policy = Policy(hide=tuple(found))
    assert listed(draft) == {}


def test_a_long_list_is_grouped_from_its_end_and_says_what_is_left_off(stored, store, cli):
    numbers = [f"{n * 7919 + 10**7}" for n in range(700)]
    stored(to_entry(Snapshot(text="\n".join(numbers))), name="many")
    stored(to_entry(Snapshot(text="\n".join(numbers[:60]))), name="some")
    some = Draft("some", store=store).review()
    assert (len(some.rows), some.rows_left_off, len(some.rows[0].values)) == (50, 0, 1)
    assert [it.value for row in some.rows for it in row.values] == numbers[:60]

    many = cli.json("publish", "many", "--review")
    shown = sum(len(row["values"]) for row in many["rows"])
    assert (len(many["rows"]), shown + many["values_left_off"]) == (50, 700)
    output = cli("publish", "many", "--review").stdout
    assert f"Left off: {many['rows_left_off']} more rows" in output
    see_all = next(line for line in output.splitlines() if line.endswith("--all"))
    assert all(number in cli(*shlex.split(see_all)[1:]).stdout for number in numbers[-1:])


def test_the_printed_command_hides_values_by_their_ids(stored, cli, tmp_path):
    stored(*account(), name="a")
    output = cli("publish", "a", "--review", "--out", "out", "--hide", "biscuit").stdout
    assert not (tmp_path / "out").exists()
    assert "typed by the agent (a, step 1, effect): " in output
    assert "Search: «new home»" in output
    _, *again = shlex.split(output.splitlines()[-1])
    assert "otter bridge" not in cli(*again).stdout
    assert "--review" in cli(*again[:-1], "--out", "out").stdout
    text = all_text(tmp_path / "out")
    assert [it in text for it in ("otter", "new home", "biscuit", "Ingrid")] == [0, 0, 0, 1]
    assert "has the id 00000" in cli(*again, "--hide-listed", "00000", code=2).stderr
    assert json.loads(cli(*again, "--json").stdout)["rows"][0]["why"] == "looks random"


def test_a_street_of_an_unknown_kind_is_listed_whole(stored, store):
    stored(to_entry(Snapshot(text="8 Chapel Fold\n- text: 3 Mill Rise Otley LS21 1AB")))
    found = listed(Draft("last", store=store))
    assert found == {"8 Chapel Fold": "address", "3 Mill Rise Otley LS21 1AB": "address"}
