import pytest

from stillframe.agent.errors import BadUsage
from stillframe.agent.practice import BOOKS, task_for
from stillframe.agent.task import parse, words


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
    ],
)
def test_wordings_of_one_task_mean_the_same(text):
    goals, facts = parse(text)
    assert [*map(words, goals)] == [["history"], ["six", "queens", "and", "a", "canal"]]
    assert facts == ["price", "rating", "stock"]


@pytest.mark.parametrize("quote", ['"', "'", ""])
def test_every_title_survives(quote):
    for book in BOOKS:
        assert parse(task_for(book).replace('"', quote)).goals == [book.category, book.title]


def test_a_verb_inside_quotes_is_part_of_the_name():
    assert parse('Open "Seek, and Find Nothing"').goals == ["Seek, and Find Nothing"]


@pytest.mark.parametrize("text", ["", "  ", "Buy me a sandwich", "open"])
def test_a_task_that_cannot_be_read_gets_an_example(text):
    with pytest.raises(BadUsage, match="Word it like this"):
        parse(text)
