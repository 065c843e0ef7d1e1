import pytest

from stillframe.agent.errors import BadUsage
from stillframe.agent.task import (
    FreeformGoal,
    OpenGoal,
    RelayGoal,
    ReportGoal,
    ResetGoal,
    SearchGoal,
    SendGoal,
    TypeGoal,
    VisitGoal,
    parse_task,
)
from stillframe.agent.text import split_words
from stillframe.experiments.sites import BOOKS, task_for


@pytest.mark.parametrize(
    "text",
    [
        'Open the category "History", open the book "Six Queens and a Canal", and report its '
        "price, rating and stock.",
        "open the history category then open six queens and a canal and tell me the price, the "
        "rating and the stock",
        "GO TO HISTORY. CLICK ON 'SIX QUEENS AND A CANAL'. REPORT PRICE, RATING, STOCK",
        "Please find the book “Six Queens and a Canal” in the History category, and report the "
        "book's price, rating, and stock.",
        "\ufeffOpen History\r\n\r\nOpen the book called Six Queens\r\n  and a Canal\r\n"
        "Report its price, rating & stock\r\n",
        "1. Open History\r\n2. Open Six Queens and a Canal\r\n3) Report price, rating and stock",
        "- open History please\n- open Six Queens and a Canal\n- what’s the price, rating, stock?",
        "Could you open History, open Six Queens and a Canal, and give me its price, rating and "
        "stock? Thanks!",
    ],
)
def test_wordings_of_one_task_mean_the_same(text):
    category, book, *facts = parse_task(text).goals
    assert (split_words(category.name), split_words(book.name)) == (
        ["history"],
        split_words("six queens and a canal"),
    )
    assert facts == [ReportGoal("price"), ReportGoal("rating"), ReportGoal("stock")]


@pytest.mark.parametrize("quote", ['"', "'", ""])
def test_every_title_survives(quote):
    for book in BOOKS:
        goals = parse_task(task_for(book).replace('"', quote)).goals
        assert goals[:2] == (OpenGoal(book.category), OpenGoal(book.title))


@pytest.mark.parametrize(
    ("text", "goals", "is_draft"),
    [
        ('Open "Seek, and Find Nothing"', [OpenGoal("Seek, and Find Nothing")], False),
        (
            "Go to https://a.example/x.html and open B",
            [VisitGoal("https://a.example/x.html"), OpenGoal("B")],
            False,
        ),
        ('Send "Hi, and send more"', [TypeGoal("Hi, and send more", "message"), SendGoal()], False),
        ('Write "Hi" in the reply box, then post it', [TypeGoal("Hi", "reply"), SendGoal()], False),
        (
            'Write "Hi\n\nBo" in the reply box but don’t send it',
            [TypeGoal("Hi\n\nBo", "reply")],
            True,
        ),
        ('Draft the comment "Hi"', [TypeGoal("Hi", "comment")], True),
        ('Write "Hi" but do not click "Send"', [TypeGoal("Hi", "message")], True),
        ('Write "Hi" and leave it unsent', [TypeGoal("Hi", "message")], True),
        (
            "Greet Bo without actually sending",
            [FreeformGoal("Greet Bo without actually sending")],
            True,
        ),
        (
            "Greet Bo, but never send it twice",
            [FreeformGoal("Greet Bo, never send it twice")],
            False,
        ),
        ('Send “say "hi" to Bo”', [TypeGoal('say "hi" to Bo', "message"), SendGoal()], False),
        (
            'Type "a" into Name and "b" into Email, and submit',
            [TypeGoal("a", "Name"), TypeGoal("b", "Email"), SendGoal()],
            False,
        ),
        (
            'Type "a" in Name and press Enter',
            [TypeGoal("a", "Name"), FreeformGoal("press Enter")],
            False,
        ),
        ('Open "A" and "B"', [FreeformGoal('Open "A" and "B"')], False),
        (
            "Visit example.com, open Node.js",
            [VisitGoal("https://example.com"), OpenGoal("Node.js")],
            False,
        ),
        (
            'Search for "json" in the docs and open the first result',
            [SearchGoal("json"), FreeformGoal("open the first result")],
            False,
        ),
        ('Relay "Hi" for 6 hops between the chats', [RelayGoal("Hi", 6)], False),
        ('Open "Draft"', [OpenGoal("Draft")], False),
        ('Relay "Hi" for six hops and reset both', [RelayGoal("Hi", 6), ResetGoal()], False),
        ('Buy me a "ham" sandwich', [FreeformGoal('Buy me a "ham" sandwich')], False),
        (
            "Open B and tell me when it closes",
            [OpenGoal("B"), FreeformGoal("tell me when it closes")],
            False,
        ),
    ],
)
def test_each_kind_of_goal(text, goals, is_draft):
    task = parse_task(text)
    assert ([*task.goals], task.is_draft) == (goals, is_draft)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "Word it like this"), (" . ", "Word it like this"), ('Draft "a", send it', "both")],
)
def test_a_task_that_cannot_be_done_is_refused(text, message):
    with pytest.raises(BadUsage, match=message):
        parse_task(text)
