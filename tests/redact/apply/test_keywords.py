import pytest

from stillframe._core.redact.apply.keywords import KeywordSearch


@pytest.mark.parametrize("others", [0, 300])
def test_overlapping_keywords_are_all_found_among_few_or_many(others):
    search = KeywordSearch(["an", "ana", "n.", *(f"other{n}" for n in range(others))])
    found = sorted(search.find("banana n."))
    assert found == [(1, "an"), (1, "ana"), (3, "an"), (3, "ana"), (7, "n.")]


def test_only_the_given_spans_are_searched():
    found = KeywordSearch(["an"]).find_within("an an an", [(0, 1), (3, 5)])
    assert list(found) == [(3, "an")]
