"""Recognises key events, for a bundle that hides those of a value that was typed key by key."""

import re

from stillframe._core.evidence.seal.holes import HOLE_CLASSES
from stillframe._core.redact.apply.split_secrets import parse_keystroke
from stillframe._core.replay.match import canonical_json
from stillframe._core.replay.match.request_key import RequestKey

_KEY_METHODS = ("Input.dispatchKeyEvent", "Input.insertText", "input.performActions")
_HIDDEN_PARAMS = re.compile(rf'"params":"(?:{"|".join(HOLE_CLASSES)})\d+"'.encode())


def is_hidden(key: RequestKey) -> bool:
    """Whether a recorded message is a key event of which all is hidden."""
    return key.label in _KEY_METHODS and bool(_HIDDEN_PARAMS.search(key.text))


def is_part_of_character(key: RequestKey) -> bool:
    """Whether a message types a character or belongs to that, as Enter and Tab do not."""
    if key.label not in _KEY_METHODS:
        return False
    keystroke = parse_keystroke(0, canonical_json.decode_to_show(key.text.lstrip()))
    return keystroke is not None and keystroke.is_part_of_character


def is_input(key: RequestKey) -> bool:
    return key.label.lower().startswith("input.")
