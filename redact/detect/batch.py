"""A batch: many recorded strings as one text, since a call costs a rule more than a string does."""

import re
from functools import lru_cache

from stillframe._core.redact.apply.encodings import find_escaped_lines, unescape_layers
from stillframe._core.redact.apply.runs import to_one_byte_each

BETWEEN_TEXTS = '\n"\n'
"""What stands between two recorded strings. No label reaches across it."""

# The commonest escape is undone in place, which keeps a label above its value. In `\\n` and in
# `C:\Users\nina` there is none.
_ESCAPED_NEWLINE = re.compile(r"\\n(?<!\\\\n)(?<!Users\\n)")

to_bytes = lru_cache(1)(to_one_byte_each)  # The rules are given the same batch in turn.


def make_batches(texts: list[str]) -> list[str]:
    """The texts, each with its unescaped forms.

    Those in ASCII are a batch of their own, as one other character would slow the search of all.
    """
    layers = []
    for text in texts:
        if "\\" in text:
            text = _ESCAPED_NEWLINE.sub("\n", text)
        layers.append(text)
        if "%" in text or "\\" in text or "&" in text:
            # Its other lines would only be repeats, but the lines of a key must stay together.
            escaped = text if "PRIVATE KEY" in text else "\n".join(find_escaped_lines(text))
            layers += unescape_layers(escaped)[1:]
    groups = [it for it in layers if it.isascii()], [it for it in layers if not it.isascii()]
    return [BETWEEN_TEXTS.join([*group, ""]) for group in groups if group]


@lru_cache(1)
def drop_repeated_lines(batch: str) -> str:
    """For the searches that are slow, and that need no other line than a value's own."""
    return batch if "PRIVATE KEY" in batch else "\n".join(dict.fromkeys(batch.split("\n")))
