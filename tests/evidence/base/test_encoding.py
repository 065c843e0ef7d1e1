import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stillframe._core.evidence.base.encoding import UNICODE, decode, decode_any, wide_encoding

WESTERN = ["é", "é ", "a it’s\r\n", "™", "£5 €6 “quoted” – …", "éééééééé\r" * 5, "\x1b[1mé\x1b[0m"]
TEXTS = [*WESTERN, "a", "task,ok\nαβγ,true\n", "日本語", "😀", '<?xml encoding="cp1252"?>é']  # noqa: RUF001
UNHURRIED = settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
MARKED = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@UNHURRIED
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf_8_is_never_read_as_anything_else(text):
    assert decode(text.encode()) == decode(text.encode(), UNICODE) == text


@pytest.mark.parametrize("codec", MARKED)
def test_a_byte_order_mark_decides_and_is_removed(codec):
    for text in TEXTS:
        data = f"\ufeff{text}".encode(codec)
        assert decode(data) == decode(data, UNICODE) == text


@pytest.mark.parametrize("text", WESTERN)
def test_windows_1252_is_read_unless_only_unicode_will_do(text):
    assert decode(text.encode("cp1252")) == text
    with pytest.raises(UnicodeError):
        decode(text.encode("cp1252"), UNICODE)


@pytest.mark.parametrize("codec", ["utf-8", "cp1252"])
def test_a_late_accent_counts(codec):
    text = "plain\n" * 500_000 + "é\n"
    assert decode(text.encode(codec)) == text


@pytest.mark.parametrize(
    "data", ["secret".encode("utf-16-le"), "secret".encode("utf-16")[:-1], b"\x80\x04\x95\0\0"]
)
def test_what_would_be_read_with_nuls_is_refused(data):
    with pytest.raises(UnicodeError):
        decode(data)


@UNHURRIED
@given(st.binary())
def test_a_damaged_line_always_gives_text(data):
    assert decode_any(b"line " + data).text.startswith("line ")


def test_an_empty_file_is_read_in_silence():
    code = f"from {decode.__module__} import decode; print(repr(decode(b'')))"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("''\n", "")


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_wide_stream_is_known_by_its_start(codec):
    assert wide_encoding("task,ok".encode(codec)) == codec


@pytest.mark.parametrize("head", [b"", b"task,ok", b"\xef\xbb\xbfa", b"caf\xe9", b"\0\0\0\0{}"])
def test_other_streams_are_left_as_they_are(head):
    assert wide_encoding(head) is None
