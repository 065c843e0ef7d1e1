"""Looks for the planted values in a store or a bundle. It shares no code with the redactor."""

import base64
import contextlib
import html
import json
import os
import re
import subprocess
from functools import cache
from urllib.parse import unquote_plus

import cv2
import numpy

from bench.account_study.values import PLANTED
from stillframe import Store

_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{16,}")
# This many letters and digits in a row give too much of a credential away.
_TOO_MUCH = 10


class Contents:
    """Every distinct text and picture, under JSON, URL and HTML escapes, base64 and keystrokes."""

    def __init__(self, documents):
        self.written, self.decoded, self.pictures, self._keys = {}, {}, {}, []
        self.fields = {}
        """The name under which JSON has each text."""
        for document in documents:
            self._add(document, self.written)
        self.decoded["".join(self._keys)] = None
        self.text = "\n".join([*self.written, *self.decoded])

    @classmethod
    def of_store(cls, folder):
        [run] = Store(folder).runs()
        return cls(
            [entry.body, getattr(entry, "target", ""), getattr(entry, "headers", ())]
            for entry in run.entries()
        )

    @classmethod
    def of_bundle(cls, folder):
        files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
        return cls(
            file.read_bytes().splitlines() if file.suffix == ".jsonl" else file.read_bytes()
            for file in files
        )

    def _add(self, value, texts):
        if isinstance(value, dict):
            if value.get("type") in ("keyDown", "char"):
                self._keys.append(value.get("text", ""))
            self.fields |= {it: name for name, it in value.items() if isinstance(it, str)}
            value = [*value, *value.values()]
        if isinstance(value, list | tuple):
            for item in value:
                self._add(item, texts)
        elif isinstance(value, bytes):
            if value.startswith((b"\x89PNG", b"\xff\xd8\xff")):
                self.pictures[value] = None
            else:
                with contextlib.suppress(UnicodeDecodeError):
                    self._add(value.decode(), texts)
        elif isinstance(value, str) and value not in texts:
            self._add_text(value, texts)

    def _add_text(self, text, texts):
        if text.startswith(("{", "[")):
            with contextlib.suppress(ValueError):
                return self._add(json.loads(text), texts)
        for found in _BASE64.findall(text):
            with contextlib.suppress(ValueError):
                self._add(base64.urlsafe_b64decode(found + "=="), self.decoded)
        text = _BASE64.sub(lambda found: found[0] if len(found[0]) < 2000 else " ", text)
        texts[text] = None
        unescaped = html.unescape(unquote_plus(text)).replace("\\n", "\n").replace("\\t", "\t")
        if unescaped != text:
            self.decoded[unescaped] = None
        return None

    def in_pixels(self):
        return "\n".join(map(_read_picture, self.pictures))


@cache
def _read_picture(picture):
    """Tesseract, which is not the redactor's OCR, and a QR code reader."""
    pixels = cv2.imdecode(numpy.frombuffer(picture, numpy.uint8), cv2.IMREAD_GRAYSCALE)
    # Tesseract wants large, dark text on white, and passes over what is inside a field's border.
    ink = cv2.absdiff(pixels, cv2.medianBlur(pixels, 21))
    for line in (1, 25), (25, 1):
        ink -= cv2.morphologyEx(ink, cv2.MORPH_OPEN, numpy.ones(line, numpy.uint8))
    ink = 255 - ink
    _, large = cv2.imencode(
        ".pgm", cv2.resize(ink, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    )
    read = subprocess.run(
        ["tesseract", "-", "-", "--psm", "11", "-c", "tessedit_do_invert=0"],
        input=large.tobytes(),
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        capture_output=True,
        check=True,
    )
    return read.stdout.decode() + cv2.QRCodeDetector().detectAndDecode(pixels)[0]


def _squeeze(text):
    """Without gaps, and with one spelling for the characters that OCR confuses."""
    return re.sub(r"[^a-z0-9\n]", "", text.lower()).translate(str.maketrans("oil", "011"))


def found_in(text):
    """The planted values in a text. A harmless one must be whole, as a reader needs it."""
    squeezed = _squeeze(text)
    # The recorder notes which line of the agent's source read the clock.
    no_line_numbers = re.sub(r"(?<=[a-z]):\d+$", "", text, flags=re.MULTILINE)

    def is_there(planted):
        value = _squeeze(planted.text)
        if planted.kind == "harmless":
            return planted.text in text
        if planted.kind == "credential" and len(value) > _TOO_MUCH:
            starts = range(len(value) - _TOO_MUCH + 1)
            return any(value[start : start + _TOO_MUCH] in squeezed for start in starts)
        if len(value) >= 8:
            return value.removeprefix("0") in squeezed
        # A short value turns up by chance inside hashes and times.
        return re.search(rf"(?i)(?<![\w.+/-]){re.escape(planted.text)}(?![\w+/])", no_line_numbers)

    return set(filter(is_there, PLANTED))
