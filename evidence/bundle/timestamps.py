"""A bundle's timestamps: that each is for its root, and with a certificate, what time it proves."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from stillframe._core.evidence.base import rfc3161
from stillframe._core.evidence.bundle.manifest import Manifest
from stillframe._core.evidence.bundle.untrusted import InvalidBundle
from stillframe._core.evidence.seal.roots import SealedOutcome, seal_hash

if TYPE_CHECKING:
    from cryptography.x509 import Certificate


class Timestamp(Struct, frozen=True, kw_only=True):
    """An RFC 3161 token for the root of a seal's first attempts, or of all of them."""

    file: str
    seal: int
    attempts: int
    root: str
    time: str | None = None
    """When that root existed, as in 2026-03-01T09:30:00Z. None if the token was not checked."""


def check_bundle_timestamps(
    folder: Path,
    manifest: Manifest,
    seals: Sequence[Sequence[tuple[bytes, SealedOutcome] | None]],
    trusted: "list[Certificate]",
) -> list[Timestamp]:
    """With any trusted certificate, each seal must have a token that checks, over all of it."""
    timestamps = []
    failures = {}
    for name, listed in manifest.timestamp_files().items():
        root = seal_hash(seals[listed.seal - 1][: listed.attempts])
        with (folder / name).open("rb") as file:
            token = file.read(rfc3161.MAX_TOKEN_SIZE + 1)
        if root.hex() != listed.root or not rfc3161.names_digest(token, root):
            raise InvalidBundle("timestamp", f"{name} is not a timestamp of the root {root.hex()}")
        time = None
        try:
            time = format_time(rfc3161.check_token(token, root, trusted)) if trusted else None
        except rfc3161.InvalidToken as error:  # Another authority's token may still cover the seal.
            failures[listed.seal, listed.attempts] = f"{name} does not check: {error}"
        timestamps.append(
            Timestamp(
                file=name, seal=listed.seal, attempts=listed.attempts, root=listed.root, time=time
            )
        )
    for number, attempts in enumerate(seals if trusted else (), 1):
        covered = max(
            (it.attempts for it in timestamps if it.seal == number and it.time), default=0
        )
        if covered < len(attempts):
            failure = failures.get((number, len(attempts)))
            seal = "the bundle" if len(seals) == 1 else f"seal {number} of {len(seals)}"
            raise InvalidBundle("timestamp", _explain_gap(seal, covered, len(attempts), failure))
    return timestamps


def format_time(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


def _explain_gap(seal: str, covered: int, attempts: int, failure: str | None) -> str:
    if failure:
        return f"{failure}. --timestamp-cert needs the root certificate of the token's authority"
    if covered:
        return (
            f"{seal} has {attempts} attempts, and its timestamp covers only the first {covered}: "
            "the series grew afterwards"
        )
    return f"{seal} has no timestamp for its root, and --timestamp-cert demands one"
