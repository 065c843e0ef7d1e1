"""Cleans and shortens text from pages, and compares names as a person would."""

import re
import unicodedata

_ARTICLES = ("the", "a", "an")


def clean(text: str) -> str:
    """One line with no control or invisible characters, since it is printed and put in prompts."""
    visible = "".join(char for char in text if char.isprintable() or char.isspace())
    return " ".join(visible.split())


def truncate(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[:max_length] + " …(cut)"


def split_words(name: str) -> list[str]:
    """A name's words, without what people vary: case, accents, punctuation, a leading article."""
    decomposed = unicodedata.normalize("NFKD", name.casefold().replace("&", " and "))
    words = re.findall(r"\w+[+#]*", re.sub(r"['’\u0300-\u036f]", "", decomposed))
    return words[1:] if len(words) > 1 and words[0] in _ARTICLES else words


def normalize(name: str) -> str:
    """The words of `split_words`, joined by spaces."""
    return " ".join(split_words(name))


def matches_name(name: str, wanted: str) -> bool:
    """Whether a name is the wanted one, or its start followed by an ellipsis."""
    start, full = normalize(name), normalize(wanted)
    if not start:
        return False
    return start == full or (name.endswith(("…", "...")) and full.startswith(start))
