"""The timestamps of roots, which the store keeps in its `timestamps` folder.

A token is the file `ID-ROOT-HASH.tsr`. ID is the last run that the root covers, so a series that
has grown still finds its earlier tokens. HASH is the token's own, so none replaces another.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

from stillframe._core.evidence.base import rfc3161
from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.seal.series import Seal
from stillframe._core.evidence.store import Store
from stillframe._core.evidence.store.check import Problem
from stillframe._core.evidence.store.files import ReadablePath, sync_path, write_atomically

TIMESTAMPS_FOLDER = "timestamps"
TOKEN_NAME = re.compile(r"(?P<id>[0-9a-f]{12})-(?P<root>[0-9a-f]{64})-(?P<hash>[0-9a-f]{16})\.tsr")


class StoredTimestamp(NamedTuple):
    attempts: int
    """How many attempts the seal had then."""
    root: str
    token: bytes


def require_authority_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.username:
        raise BadInput(
            "--timestamp needs the URL of an RFC 3161 authority, which begins with http:// or "
            "https:// and has no user name."
        )


def add_timestamp(store: Store, seal: Seal, url: str) -> datetime:
    """Get a token for a seal's root, and keep it. Returns the time that the authority states."""
    try:
        token = rfc3161.request_token(url, seal.hashed_bytes())
    except rfc3161.InvalidToken as error:
        raise BadInput(
            f"{urlsplit(url).netloc} gave no timestamp: {error}. The seal is kept, with root "
            f"{seal.root}. Give the command again, or name another authority."
        ) from None
    last = [attempt for attempt in seal.attempts if attempt][-1]
    folder = store.path / TIMESTAMPS_FOLDER
    folder.mkdir(0o700, exist_ok=True)
    write_atomically(folder / f"{last.id}-{seal.root}-{_short_hash(token.data)}.tsr", token.data)
    sync_path(folder)
    return token.time


def find_timestamps(store: Store, seal: Seal) -> list[StoredTimestamp]:
    """The tokens for a seal's root and for those that it had before it grew, the shortest first."""
    lengths = {attempt.id: length for length, attempt in enumerate(seal.attempts, 1) if attempt}
    found = []
    for name in _stored_names(store):
        length = lengths.get(name["id"])
        if length and Seal(seal.series, seal.attempts[:length]).root == name["root"]:
            token = read_token(store.path / TIMESTAMPS_FOLDER / name[0])
            found.append(StoredTimestamp(length, name["root"], token))
    return sorted(found)


def read_token(path: ReadablePath) -> bytes:
    token = path.read_bytes()
    if not path.name.endswith(f"-{_short_hash(token)}.tsr"):
        raise Damage(f"{path} is not what was written. Restore it from a copy, or delete it")
    return token


def check_timestamps(store: Store) -> list[Problem]:
    """The store's tokens that are damaged."""
    problems = []
    for name in _stored_names(store):
        try:
            read_token(store.path / TIMESTAMPS_FOLDER / name[0])
        except Damage as error:
            problems.append(Problem(None, None, str(error)))
    return problems


def parse_token_names(names: Iterable[str]) -> Iterator[re.Match[str]]:
    return filter(None, map(TOKEN_NAME.fullmatch, sorted(names)))


def _stored_names(store: Store) -> Iterator[re.Match[str]]:
    return parse_token_names(path.name for path in store.path.glob(f"{TIMESTAMPS_FOLDER}/*"))


def _short_hash(token: bytes) -> str:
    return sha256(token).hexdigest()[:16]
