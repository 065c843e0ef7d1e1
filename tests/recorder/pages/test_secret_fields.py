"""A real browser's secret fields, from the recorder's look to a bundle. The model is scripted."""

import re

from tests.fixtures.bundles import shown_text
from tests.recorder.pages.test_inspection import STYLE, TAB, last_run

BOXES = "".join(
    f"""<input class=at style="top: 150px; left: {box * 110}px" maxlength=1 aria-label="Box {name}"
        {"" if box else "autocomplete=one-time-code"} oninput="this.nextElementSibling?.focus()">"""
    for box, name in enumerate("ABCDEF")
)
ACCOUNT = f"""{STYLE}<style>.masked {{ -webkit-text-security: disc }}</style>
    <input class=at style="top: 0" type=password id=word aria-label=Word>
    <button class=at style="top: 30px" onclick="word.type = 'text'">Show</button>
    <input class="at masked" style="top: 60px" id=bank aria-label=Bank value="otter reed">
    <input class=at style="top: 90px" type=password aria-label=Saved value="never-read">
    <input class=at style="top: 120px" id=digits autocomplete=cc-csc aria-label=Digits>
    {BOXES}"""
STEPS = """
    click(10, 40)
    click(10, 10)
    keys("heron")
    click(10, 130)
    run("document.execCommand('insert' + 'Text', false, 7310)")
    tab.call("Input.dispatchKeyEvent", type="keyDown", key="Enter")
    run("digits.remove()")
    click(10, 160)
    keys("580926")
    painted()
    ask(f"heron, 7310, 580926 and {run('bank.value')} are in the form.")
"""


def test_what_secret_fields_hold_is_hidden_however_it_got_there(walks, store, tmp_path):
    site = walks.site({"/": ACCOUNT})
    walks.record(site.url, ["done"], source=TAB + STEPS)
    looks = last_run(store).facts("secret fields")
    boxes = {field["name"]: field["box"] for field in looks[-1]["fields"]}
    assert list(boxes) == ["Word", "Bank", "Saved", *(f"Box {name}" for name in "ABCDEF")]
    assert boxes["Word"] == [0, 0, 100, 20]
    assert "never-read" not in str(looks)

    walks.cli("publish", "last", "--out", "out")
    text = shown_text(tmp_path / "out")
    assert "⟦PASSWORD1⟧, ⟦PASSWORD2⟧, ⟦PASSWORD3⟧ and ⟦PASSWORD4⟧ are in the form." in text
    assert not re.findall(r'"(?:key|text|value)":"\w"', text)
