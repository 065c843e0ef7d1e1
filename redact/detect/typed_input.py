"""Finds the secrets in what was typed on the agent's terminal."""

from stillframe._core.evidence.stdin import InputPiece
from stillframe._core.redact.apply.secret_search import Secret, SecretSearch

# A single key, such as the answer to "Go on? [y/n]", would be hidden all over the run.
_MIN_PASSWORD_LENGTH = 3


def find_passwords(piece: InputPiece) -> list[str]:
    """The lines of a piece that was not echoed, to be hidden wherever else they turn up."""
    lines = piece.edited_text.split("\n") if piece.secret else []
    return [line for line in lines if len(line.strip()) >= _MIN_PASSWORD_LENGTH]


def find_cover(piece: InputPiece, matcher: SecretSearch) -> Secret | None:
    """What to hide a piece's whole text as, where a search of it would not find the secret."""
    line = piece.edited_text.rstrip("\n")
    is_edited = line != piece.text
    if piece.secret and line and (is_edited or len(line.strip()) < _MIN_PASSWORD_LENGTH):
        return Secret("PASSWORD", piece.text)
    if is_edited and (spans := matcher.find_spans(line)):
        return Secret(spans[0].secret.hole_class, piece.text)
    return None
