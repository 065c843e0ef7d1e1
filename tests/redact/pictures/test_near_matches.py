import pytest

from stillframe._core.evidence.base.ocr import TextBox
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.pictures.lines import line_from_ocr, overlap
from stillframe._core.redact.pictures.near_matches import NearMatcher
from stillframe._core.redact.pictures.unseen import UnseenStrings

SECRETS = [
    Secret("KEY", "sk-Zx81Kq0lI7mW3vTe9RbY5uHn"),
    Secret("PASSWORD", "Marsh-Heron_Flies"),
    Secret("PASSWORD", "482913"),
    Secret("PASSWORD", "731"),
    Secret("EMAIL", "ann.lee@harbour.example"),
]


def covered(find, screen):
    """The screen's text, with # for each character that a region holds all of."""
    lines = []
    for number, text in enumerate(screen.split("\n")):
        centres = tuple(10 * at + 5 for at, it in enumerate(text) if it != " ")
        lines.append(line_from_ocr(TextBox(text, 0, 20 * number, 10 * len(text), 14, centres)))
    regions = list(find(lines))

    def show(character, place):
        is_covered = place and any(overlap(place, region) == place for region in regions)
        return "#" if is_covered else character

    return "\n".join("".join(map(show, line.text, line.places)) for line in lines)


@pytest.mark.parametrize(
    ("screen", "expected"),
    [
        ("Key sk-Zx8lKqO1l7rnW3vTe9RbYSuHn is on", "Key ############################ is on"),
        ("Key sk-Zx81Kq0 lI7mW3vT e9RbY5uHn ok", "Key ########## ######## ######### ok"),
        ("Key sk-Z\nx81Kq0lI7mW3vTe9RbY5\nuHn is on", "Key ####\n####################\n### is on"),
        ("Key sk-Zx81Kq0lI7m… is on", "Key ############### is on"),
        ("Word Marsh-He\nSign in", "Word ########\nSign in"),
        ("Code 482 913 sent", "Code ### ### sent"),
        ("CVC 731, order 97310", "CVC ###, order 97310"),
        ("Photo 730\nPhoto 731\nPhoto 732\nCVC 731", "Photo 730\nPhoto 731\nPhoto 732\nCVC ###"),
        ("730 731 732\nThree [731]", "730 731 732\nThree [###]"),
        ("To ann.lee@harbour.\nexample today", "To ################\n####### today"),
        ("Profile\nHarbour\nAn example", "Profile\nHarbour\nAn example"),
    ],
)
def test_a_value_is_found_as_ocr_reads_it(screen, expected):
    assert covered(NearMatcher((it.value, it) for it in SECRETS).find, screen) == expected


def test_a_code_in_boxes_is_covered_though_ocr_finds_only_some_of_them():
    find = NearMatcher((it.value, it) for it in SECRETS).find
    boxes = [TextBox(digit, 100 + 40 * at, 50, 10, 14) for at, digit in enumerate("482913")]
    [region] = find([line_from_ocr(boxes[at]) for at in (1, 3, 4)])
    assert region.x < boxes[0].x and region.x + region.width > boxes[-1].x + 10
    pages = [box._replace(text=text) for box, text in zip(boxes, "123", strict=False)]
    assert not list(find(list(map(line_from_ocr, pages))))


@pytest.mark.parametrize(
    ("screen", "expected"),
    [
        ("Ref x7Kw3Nm9Pv or B07XJ8C8F5", "Ref ########## or B07XJ8C8F5"),
        ("Backup codes\n83921174\nMade 2026-11-04", "Backup codes\n########\nMade 2026-11-04"),
        ("Setup key JBSW YUDP EHPK", "Setup key #### #### ####"),
        ("Order 83921174 of iPhone15", "Order 83921174 of iPhone15"),
    ],
)
def test_an_odd_string_is_covered_unless_the_text_has_it(screen, expected):
    unseen = UnseenStrings()
    unseen.add_text("The product BO7XJ8C8F5.")
    assert covered(unseen.find, screen) == expected
