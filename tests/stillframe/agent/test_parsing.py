import pytest

from stillframe.agent.errors import BadUsage
from stillframe.agent.names import words
from stillframe.agent.parsing import parse
from stillframe.agent.practice import BOOKS, task_for
from stillframe.agent.task import Free, Open, Relay, Report, Reset, Search, Send, Type, Visit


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
    category, book, *facts = parse(text).goals
    assert (words(category.name), words(book.name)) == (
        ["history"],
        words("six queens and a canal"),
    )
    assert facts == [Report("price"), Report("rating"), Report("stock")]


@pytest.mark.parametrize("quote", ['"', "'", ""])
def test_every_title_survives(quote):
    for book in BOOKS:
        goals = parse(task_for(book).replace('"', quote)).goals
        assert goals[:2] == (Open(book.category), Open(book.title))


@pytest.mark.parametrize(
    ("text", "goals", "is_draft"),
    [
        ('Open "Seek, and Find Nothing"', [Open("Seek, and Find Nothing")], False),
        (
            "Go to https://a.example/x.html and open B",
            [Visit("https://a.example/x.html"), Open("B")],
            False,
        ),
        ('Send "Hi, and send more"', [Type("Hi, and send more", "message"), Send()], False),
        ('Write "Hi" in the reply box, then post it', [Type("Hi", "reply"), Send()], False),
        ('Write "Hi\n\nBo" in the reply box but don’t send it', [Type("Hi\n\nBo", "reply")], True),
        ('Draft the comment "Hi"', [Type("Hi", "comment")], True),
        ('Write "Hi" but do not click "Send"', [Type("Hi", "message")], True),
        ('Write "Hi" and leave it unsent', [Type("Hi", "message")], True),
        ("Greet Bo without actually sending", [Free("Greet Bo without actually sending")], True),
        ("Greet Bo, but never send it twice", [Free("Greet Bo, never send it twice")], False),
        ('Send “say "hi" to Bo”', [Type('say "hi" to Bo', "message"), Send()], False),
        (
            'Type "a" into Name and "b" into Email, and submit',
            [Type("a", "Name"), Type("b", "Email"), Send()],
            False,
        ),
        ('Type "a" in Name and press Enter', [Type("a", "Name"), Free("press Enter")], False),
        ('Open "A" and "B"', [Free('Open "A" and "B"')], False),
        ("Visit example.com, open Node.js", [Visit("https://example.com"), Open("Node.js")], False),
        (
            'Search for "json" in the docs and open the first result',
            [Search("json"), Free("open the first result")],
            False,
        ),
        ('Relay "Hi" for 6 hops between the chats', [Relay("Hi", 6)], False),
        ('Open "Draft"', [Open("Draft")], False),
        ('Relay "Hi" for six hops and reset both', [Relay("Hi", 6), Reset()], False),
        ('Buy me a "ham" sandwich', [Free('Buy me a "ham" sandwich')], False),
        ("Open B and tell me when it closes", [Open("B"), Free("tell me when it closes")], False),
    ],
)
def test_each_kind_of_goal(text, goals, is_draft):
    task = parse(text)
    assert ([*task.goals], task.is_draft) == (goals, is_draft)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "Word it like this"), (" . ", "Word it like this"), ('Draft "a", send it', "both")],
)
def test_a_task_that_cannot_be_done_is_refused(text, message):
    with pytest.raises(BadUsage, match=message):
        parse(text)
