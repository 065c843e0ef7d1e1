from hypothesis import given, settings
from hypothesis import strategies as st

from stillframe.tui.sparkline import sparkline
from stillframe.tui.wrapped_text import WrappedText, cell_width


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab  \n\t£語😀\u0301", max_size=120), st.integers(4, 30))
def test_every_character_is_in_a_row_that_fits(text, width):
    rows = WrappedText(text, width)
    rows.wrap_more(len(text))
    cut = [rows[row] for row in range(len(rows))]
    assert "".join(text[start:end] for start, end, _ in cut) == text.replace("\n", "")
    assert all(indent + cell_width(text[start:end]) <= width for start, end, indent in cut)


def test_a_long_line_breaks_at_a_space_and_hangs_under_its_start():
    rows = WrappedText("  one two three\nfour", 12)
    rows.wrap_more(9)
    assert [rows[row] for row in range(len(rows))] == [(0, 10, 0), (10, 15, 4), (16, 20, 0)]


def test_a_bar_for_many_steps_keeps_their_peak_and_an_unknown_is_no_zero():
    assert sparkline([1, 6, 0, 0, None, None], 3) == "▇▁·"
