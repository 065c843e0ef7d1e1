from base64 import b64encode, urlsafe_b64encode

import pytest

from stillframe._core.redact.apply.pictures import find_picture_start
from stillframe._core.redact.apply.secret_search import BINARY, Secret, SecretSearch
from stillframe._core.redact.detect.finder import SecretFinder
from stillframe._core.redact.detect.secret_rule import SecretRule

EMAIL = Secret("EMAIL", "ann@shop.test")
PIXELS = bytes(range(256))
PNG = b64encode(b"\x89PNG\r\n\x1a\n" + PIXELS + b" ann@shop.test ").decode()
HEADER = "data:image/png;base64,"


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
@pytest.mark.parametrize("signature", [b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF89a", b"RIFF"])
def test_a_picture_is_known_by_its_signature(signature, encode):
    digits = encode(signature + PIXELS).decode()
    assert find_picture_start(digits) == 0
    assert find_picture_start(HEADER + digits) == len(HEADER)


@pytest.mark.parametrize(
    "text",
    [
        f"{PNG} ann@shop.test",
        f"{PNG}\n",
        f"{PNG}=more",
        f"{PNG}é",
        f"see {PNG}",
        PNG[:63],
        b64encode(b"GIF89a is a format. " * 9).decode(),
    ],
)
def test_a_string_with_any_other_text_is_no_picture(text):
    assert find_picture_start(text) is None


def test_no_rule_is_given_a_picture():
    given = []
    rule = SecretRule(name="spy", hole_class="ID", find=lambda text: given.append(text) or [])
    finder = SecretFinder(plugin_rules=[rule])
    finder.add_text(PNG)
    finder.add_body(f'["{HEADER}{PNG}", "{PNG[:-4]}{"A" * 5000}"]'.encode())
    assert finder.secrets() == {}
    assert HEADER in given[0]
    assert PNG[:12] not in given[0]


@pytest.mark.parametrize("header", ["", HEADER])
@pytest.mark.parametrize(("by_appearance", "secret"), [([BINARY], BINARY), ([], EMAIL)])
def test_a_picture_is_one_span_and_is_searched_if_kept(header, by_appearance, secret):
    search = SecretSearch([(EMAIL.value, EMAIL)], by_appearance)
    assert search.find_spans(header + PNG) == [(len(header), len(header + PNG), secret)]


def test_the_header_of_a_hidden_picture_is_searched():
    secret = Secret("SECRET", "tulips")
    search = SecretSearch([(secret.value, secret)], [BINARY])
    spans = search.find_spans(f"data:image/tulips;base64,{PNG}")
    assert [span.secret for span in spans] == [secret, BINARY]
