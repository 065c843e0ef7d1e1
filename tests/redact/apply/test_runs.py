from stillframe._core.redact.apply.runs import RunSearch


def test_runs_have_the_offsets_of_the_text_whatever_else_is_in_it():
    text = "aba £😀\ud800ab中abab"
    assert [text[slice(*span)] for span in RunSearch("ab", 3).find_spans(text)] == ["aba", "abab"]
