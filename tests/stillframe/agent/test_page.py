"""What a page becomes, in real browsers. The model is scripted."""

import re
from collections import Counter
from types import SimpleNamespace

import pytest

from stillframe.agent.page import TextLine, VisiblePage
from stillframe.agent.page.selection import select_excerpt, shuffle_candidates
from stillframe.experiments import sites
from tests.fixtures.agent import in_both_browsers

DONE = {"action": "done", "text": "ok"}
HIDING = [
    "font-size:2px",
    "opacity:0",
    "color:transparent",
    "color:rgba(0,0,0,.02)",
    "position:absolute;left:-9999px",
    "position:absolute;top:-999px",
    "text-indent:-9999px",
    "color:#fdfdfd",
    "background:navy;color:navy",
    "transform:scale(.01)",
    "height:0;overflow:hidden",
    "position:absolute;clip:rect(0 0 0 0)",
    "display:none",
    "visibility:hidden",
]
SHOWING = [
    "background:navy;color:white",
    "background:linear-gradient(navy,black);color:white",
    "background:linear-gradient(red,blue);background-clip:text;color:transparent",
    "color:#999;font-size:10px",
    "margin-top:3000px",
    "height:40px;overflow:auto",
]


@in_both_browsers
def test_text_that_a_person_cannot_see_is_dropped(attempt, scripted):
    html = "".join(
        f'<div style="{style}"><p><b>{kind}{at}</b> <a href="/{at}">link-{kind}{at}</a></div>'
        for kind, styles in (("hidden", HIDING), ("shown", SHOWING))
        for at, style in enumerate(styles)
    ).replace("<a ", '<a style="color:inherit" ')
    html += '<button>Save<span style="font-size:1px">hidden orders</span></button>'
    html += '<iframe style="opacity:0" srcdoc="hidden frame"></iframe>'
    html += "<details><summary>More</summary>hidden detail</details>"
    attempt("Summarise the page", html, DONE)
    [prompt] = scripted.prompts
    assert re.findall(r"hidden.\w*", prompt) == []
    assert re.findall(r"(?m)^shown(\d)", prompt) == [*map(str, range(len(SHOWING)))]
    assert 'button "Save"' in prompt


@in_both_browsers
def test_it_sees_through_closed_shadow_roots_slots_and_frames(attempt, scripted):
    html = """<x-card><a href="/far">Slotted</a></x-card><iframe srcdoc="<button>Framed</button>">
        </iframe><span id=l>Given name</span><input aria-labelledby=l value=Ada>
        <label>Password <input type=password value=hunter2></label>
        <script>document.querySelector('x-card').attachShadow({mode: 'closed'}).innerHTML =
          '<p>Shut away</p><slot></slot><button aria-label=Shadowed>x</button>'</script>"""
    attempt("Summarise the page", html, DONE)
    page, elements, _ = scripted.prompts[0].split("\n\n")
    assert "Shut away" in page
    assert sorted(elements.splitlines()[1:]) == [
        'button "Framed"',
        'button "Shadowed"',
        'link "Slotted"',
        'textbox "Given name": Ada',
        'textbox "Password"',
    ]


def test_exact_matches_come_first_and_then_a_sample_of_the_sections(attempt, scripted):
    sections = "".join(
        f"<h2>Part {part}</h2>"
        + "".join(f'<a href="/{part}/{at}">{part * 3}{at}</a> ' for at in range(40))
        for part in "abcdefghijklmnop"
    )
    here = '<a href="/">Zebra home</a> <a href="#top">Zebra top</a>'
    pages = {"/": f'{here}{sections}<a href="/z">Zebras</a> <a href="/z">Zebra</a>', "/z": "z"}
    assert attempt("Open Zebra", pages) == ['clicked link "Zebra"']
    names = re.findall(r'link "(.*)"', scripted.prompts[0])
    assert names[:2] == ["Zebra", "Zebras"]
    assert [name[0] for name in names[2:]] == [*"acegikmo"]


def test_the_decoys_are_among_the_candidates(attempt, scripted):
    with sites.serve_wiki() as url:
        lines = attempt('Open "Note 8" and report its release date', url, "Note 8.0")
    assert lines == [
        'clicked link "Note 8.0"',
        'To click link "Note 8.0" did not lead to "Note 8".',
        'clicked link "Note 8"',
        f"release date: {sites.RELEASE_DATES['Note 8']}",
    ]
    assert 'link "Note 8.0"' not in scripted.prompts[1].partition("So far")[0]


def test_the_control_shows_capped_html_without_scripts_and_styles(attempt, scripted):
    html = '<style>a{}</style><script>1</script><!-- c --><a class=k href="/x">X</a>' + "<p>y" * 999
    lines = attempt("Open X", {"/": html, "/x": "x"}, "X", observes_html=True, context_tokens=512)
    assert lines == ['clicked link "X"']
    [prompt] = scripted.prompts
    assert '<a class="k" href="/x">X</a>' in prompt
    assert not re.search("<script|<style|<!--", prompt)
    assert len(prompt) < 1100
    assert "…(cut)" in prompt


def test_a_long_page_is_cut_around_the_topic():
    texts = [*(f"Filler number {at}" for at in range(500)), "Closing time", "Five"]
    text = select_excerpt(VisiblePage(lines=[*map(TextLine, texts)]), "closing time", 200)
    assert text.endswith("Closing time\nFive\n…(cut)")
    assert text.startswith("Filler number 0\n")
    assert len(text) < 210


@pytest.mark.parametrize(
    "details",
    [
        "<table><tr><th>Price (incl. tax)<td>$8.50<tr><th>Stars<td>3/5"
        "<tr><th>Availability<td>In stock (2 left)</table>",
        "<ul><li><b>Price</b> $<span>8</span>.50<li>Rating: <strong>3</strong>/5"
        "<li><span>Stock:</span> In stock (2 left)</ul>",
        "<p hidden>$1.00</p><p>$8.50</p><div role=img aria-label='3/5'>★★★</div>"
        "<p>In stock (2 left)</p><p>Also: Jugs, $3.00</p>",
    ],
)
@in_both_browsers
def test_facts_are_read_on_another_shop_too(attempt, details):
    pages = {
        "/": "<button onclick='location=`/all`'>Kitchen</button>",
        "/all": "<h1>Kitchen</h1><p><a href=/it>Copper Kettle with…</a>",
        "/it": f"<p>Basket: $0.00</p><h1>Copper Kettle with Whistle</h1>{details}",
    }
    task = "open kitchen, open copper kettle with whistle, and report price, rating and stock"
    assert attempt(task, pages)[2:] == ["price: $8.50", "rating: 3/5", "stock: In stock (2 left)"]


def test_a_fact_with_no_label_is_asked_of_the_model_and_must_be_on_the_page(attempt):
    page = "<h1>Kettle</h1><p>It weighs 2 kg."
    made_up, true = ({"action": "done", "text": text} for text in ("3 kg", "2 kg"))
    assert attempt("Report its weight", page, made_up, true) == [
        "The page does not give that as the weight.",
        "weight, in the model's reading: 2 kg",
    ]


def test_a_shuffle_puts_the_right_candidate_anywhere_whatever_the_order_before():
    links = [SimpleNamespace(name=f"Link {number}") for number in range(10)]
    orders = [shuffle_candidates(links, seed, "open Link 0") for seed in range(1000)]
    places = Counter(order.index(links[0]) for order in orders)
    assert len(places) == 10 and max(places.values()) < 130
    assert shuffle_candidates(reversed(links), 7, "open Link 0") == orders[7]
