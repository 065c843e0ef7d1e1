import pytest

from stillframe._core.evidence.datamodel.events import Element, Snapshot, to_entry
from stillframe._core.evidence.decisions import Candidate
from stillframe.tui.readable_page import set_page

FORM = "Sign in\nName [ada_______]\n[x] Stay\n[ Go ]\n→Help   →Home"
ELEMENTS = Element(role="button", name="Go"), Element(role="link", name="Help")


@pytest.mark.parametrize(
    "text",
    [
        """- heading "Sign in" [level=1] [ref=e1]
- generic [ref=e2]:
  - text: Name
  - textbox "Name" [ref=e3]: ada
  - checkbox "Stay" [checked] [ref=e4]
  - button "Go" [ref=e5]
- link "Help" [ref=e6]:
  - /url: /help
- link "Home" [ref=e7]""",
        """RootWebArea 'Sign in', focused
\t[3] textbox 'Name' value='ada'
\t[4] checkbox 'Stay', checked='true'
\t[5] button 'Go'
\t\tStaticText 'Go'
\t[6] link 'Help'
\t[7] link 'Home'""",
        """uid=1_0 RootWebArea "Sign in" url="https://shop.example/"
  uid=1_1 textbox "Name" value="ada"
  uid=1_2 checkbox "Stay" checked
  uid=1_3 button "Go"
  uid=1_4 link "Help" url="https://shop.example/help"
  uid=1_5 link "Home\"""",
    ],
)
def test_each_tool_s_tree_reads_as_the_same_page(text):
    assert set_page(text).text == FORM


def test_html_reads_as_its_text_with_the_controls_marked():
    text = "<html><head><style>p{}</style></head><p>Tea &amp; <b>cake</b></p><button>Go</button>"
    assert set_page(text, ELEMENTS).text == "Tea & cake\n[ Go ]\n→Help"


def test_prose_that_begins_with_a_role_stays_as_it_is():
    text = "Search the shop\nList of books\nTime to go: 5 minutes"
    assert set_page(text).text == text


def test_a_hole_in_an_address_is_not_left_out():
    assert "⟦EMAIL1⟧" in set_page('- link "Write":\n  - /url: mailto:⟦EMAIL1⟧').text


def test_the_chosen_one_of_two_namesakes_is_marked():
    text = '- button "Add" [ref=e1]\n- text: Tea\n- button "Add" [ref=e2]'
    document = set_page(text, choice=Candidate(Element(id="e2", role="button", name="Add")))
    assert document.chosen_offset == document.text.rindex("[ Add ]")


def test_the_recorded_form_is_a_key_away_and_a_search_falls_back_on_it(shop, view):
    text = '- link "Help" [ref=e6]:\n  - /url: /faq'
    shop(to_entry(Snapshot(text=text)), name="page")

    @view("page")
    async def _(screen):
        assert "→Help" in screen.text
        assert "Prompt" not in screen.text and "Response" not in screen.text
        await screen.press("t")
        assert "[ref=e6]" in screen.text
        await screen.press("t", "/", "f", "a", "q", "enter")
        assert "Page, as recorded" in screen.text
