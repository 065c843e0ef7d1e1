import json
import sys
from base64 import b64encode

import pytest

from stillframe._core.redact.detect.finder import SecretFinder
from stillframe._core.redact.detect.secret_rule import SecretRule

TAIL = "Ab3dE6gH9jK2mN5pQ8sT1vW4xY7zC0fR"
PEM = "MIIBVQIBADANBgkqhkiG9w0BAQEFAASCAT8wggE7\nAgEAAkEAwJ8Zk3dE6gH9jK2mN5pQ=="
UUID = "67e55044-10b1-426f-9247-bb680e5fe0c8"


def found(body, **options):
    finder = SecretFinder(**options)
    finder.add_body(body.encode())
    return finder.secrets()


@pytest.mark.parametrize(
    ("rule", "around", "value"),
    [
        ("KEY", "key {} ok", f"sk-ant-api03-{TAIL}"),
        ("KEY", "{}", "sk-abcdefghijklmnopqrstuvwx"),
        ("KEY", "({})", f"ghp_{TAIL}Ab3d"),
        ("KEY", "{}", f"sk_live_{TAIL}"),
        ("KEY", "id={}", "AKIAQ7EXAMPLE4KEY9ZZ"),
        ("KEY", "Authorization: Bearer {}", TAIL),
        ("KEY", "MY_API_KEY={}", TAIL),
        ("KEY", "https://api.test/bot{}/send", f"123456789:AA{TAIL}x"),
        ("PRIVATEKEY", "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", PEM),
        ("JWT", "t {}.", f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{TAIL}"),
        ("EMAIL", "<{}>", "ann.o'neil+x@mail.shop.co.uk"),
        ("EMAIL", "mailto:{}?s=1", "zoë@shop.test"),
        ("PHONE", "call {}.", "+44 20 7946 0958"),
        ("PHONE", "call {} now", "(415) 555-0132"),
        ("PHONE", "{}", "020 7946 0958"),
        ("PHONE", "{}", "01 23 45 67 89"),
        ("PHONE", "{}", "(030) 1234567"),
        ("PHONE", "中 {}", "+4930123456"),
        ("PHONE", "tel:{}", "123456789"),
        ("KEY", "İ€ {}", "sk-abcdefghijklmnop"),
        ("KEY", "İ€ Token = {}\u3000next", TAIL),
        ("PASSWORD", "POST /in\n\npassword={}&user=ann", "tulips"),
        ("CARD", "card {},", "4111 1111 1111 1111"),
        ("CARD", "{}", "378282246310005"),
        ("PASSWORD", "http://a.test/in?user=ann&password={}", "tulips"),
        ("PASSWORD", "postgres://ann:{}@db.test/x", "tulips"),
        ("PASSWORD", '<input type="password" value="{}">', "tulips"),
        ("ID", "https://chat.test/c/{}", UUID),
        ("ID", "https://gemini.test/app/{}?hl=en", "1f3a9c7e5b2d4f60"),
        ("ID", "https://web.telegram.test/k/#{}", "-1001234567"),
        ("ID", "/cart;jsessionid={}", "A1B2C3D4E5"),
        ("ID", '<a href="/chat/{}">', "k83jd92h"),
        ("ID", "https://docs.test/d/{}/edit", TAIL),
        ("HOME", 'File "{}/agent.py"', "/Users/ann"),
    ],
)
def test_a_secret_is_found_in_text_and_in_json(rule, around, value):
    text = around.format(value)
    for body in text, json.dumps({"a": [text]}), json.dumps([json.dumps(text)]):
        assert found(body).get(value) == rule


@pytest.mark.parametrize(
    "text",
    [
        "£45.17, $1,299.00, 1 299 000 €, 0.1234567890123456",
        "2026-12-25T05:32:16+01:00, 25.12.2026, 1798178686521, 2026-12-25 10 11 12",
        "Chrome/156.0.7012.33, v1.22.333.4444, 192.168.100.200, react@18.2.0, logo@2x.png",
        '[a12] link "Travel" ref=e1204 backendDOMNodeId 1234567',
        "https://github.com/a/b/commit/9e518110a1b2c3d4e5f60718293a4b5c6d7e8f90 git@github.com:a/b",
        f"SmolLM2-135M-Instruct-Q8_0.gguf {'5a0f' * 16} /models/Qwen3-30B-A3B-Instruct-2507",
        "https://books.test/catalogue/its-only-the-himalayas_981/index.html?page=2&t=1798178686",
        "https://shop.test/dp/B0BWNYGKSV https://a.test/news/20240115/main.4f3a9c7e5b2d.js",
        "https://a.test/home/index.html https://a.test/api/XMLHttpRequestUpload/getBoundingClientRect",
        "ws://127.0.0.1:9222/devtools/page/0A1B2C3D4E5F60718293A4B5C6D7E8F9",
        "task-management-for-beginners, risk-assessment-2024-report, ISBN 978-0-306-40615-7",
        'Password: Forgot it? {"password": "REDACTED", "max_tokens": 1234567, "eos_token": "</s>"}',
    ],
)
def test_prices_dates_versions_element_ids_and_hashes_stay(text):
    assert found(text) == found(json.dumps([text])) == {}


def test_a_value_is_found_by_the_name_of_its_key():
    body = {
        "password": 'a "b" c',
        "chat_id": 5512345678,
        "fields": [{"name": "pwd", "value": "tulips"}],
    }
    assert found(json.dumps(body)) == {
        'a "b" c': "PASSWORD",
        "5512345678": "ID",
        "tulips": "PASSWORD",
    }


def test_a_value_that_is_only_ever_encoded_is_found():
    text = "to=ann%40shop.test bob&#64;shop.test " + b64encode(b"write to eve@shop.test").decode()
    assert set(found(text)) == {"ann@shop.test", "bob@shop.test", "eve@shop.test"}


def test_text_that_only_begins_like_json_is_read_whole():
    assert "ann@shop.test" in found('[12] link "a" ann@shop.test "b"')
    assert "4111111111111111" in found('[12] link "a" 4111111111111111 "b"')


def test_names_come_from_the_model_that_is_given():
    assert found("Dear Ann Lee", names=lambda text: [text[5:12]]) == {"Ann Lee": "NAME"}


def test_a_long_text_is_searched_once_however_it_is_written():
    batches = []
    rule = SecretRule(name="spy", hole_class="ID", find=lambda text: batches.append(text) or [])
    finder = SecretFinder(plugin_rules=[rule])
    text = 'a "book" at £5\n' * 400 + "ann@shop.test"
    finder.add_text(text)
    assert finder.secrets() == {"ann@shop.test": "EMAIL"}
    finder.add_text(text)
    for body in text, json.dumps([text]), json.dumps([text], ensure_ascii=False):
        finder.add_body(body.encode())
    finder.secrets()
    assert len(batches) == 1
    finder.add_text(text.replace("ann", "bob"))
    assert "bob@shop.test" in finder.secrets()


def test_a_long_text_is_not_kept_once_it_is_searched():
    finder = SecretFinder()
    text = "a line\n" * 1000
    references = sys.getrefcount(text)
    finder.add_text(text)
    [string] = finder.add_json(json.dumps([text]).encode())
    finder.secrets()
    assert sys.getrefcount(text) == references
    assert sys.getrefcount(string) == references
