"""Compares names as a person would."""

import re
import unicodedata


def words(name: str) -> list[str]:
    """A name without what people vary: case, accents, punctuation and a leading article."""
    plain = unicodedata.normalize("NFKD", name.casefold().replace("&", " and "))
    found = re.findall(r"\w+[+#]*", re.sub(r"['’\u0300-\u036f]", "", plain))
    return found[1:] if found[1:] and found[0] in ("the", "a", "an") else found


def is_named(name: str, wanted: str) -> bool:
    """Whether a name is the wanted one, or its start followed by an ellipsis."""
    start, full = " ".join(words(name)), " ".join(words(wanted))
    return bool(start) and (
        start == full or (name.endswith(("…", "...")) and full.startswith(start))
    )
