"""Keyed hashes of the secret fields that a run's pages sent, such as a password.

They let a live replay tell the recorded password from another. Whoever has a hash and its key can
test guesses, so both are kept outside the run: no push, bundle or export reads this folder.
"""

import hmac
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

FOLDER = "private"
_KEY_BYTES = 32


def _keyed_hash(key: bytes, value: bytes) -> str:
    return hmac.digest(key, value, "sha256").hex()


class FieldHashes:
    """One run's file: its key on the first line, and then a line of hashes for each call."""

    def __init__(self, store_path: Path, run_id: str) -> None:
        self._path = store_path.absolute() / FOLDER / f"{run_id}.hashes"
        self._key = b""
        self._by_call: dict[int, list[str]] | None = None

    def add(self, call: int, values: Sequence[bytes]) -> None:
        key = self.ensure_key()
        self._append(" ".join([str(call), *(_keyed_hash(key, value) for value in values)]))

    def ensure_key(self) -> bytes:
        """While recording. The pages' random numbers follow from the key too."""
        if not self._key:
            self._key = secrets.token_bytes(_KEY_BYTES)
            self._path.parent.mkdir(0o700, exist_ok=True)
            self._append(self._key.hex())
        return self._key

    def read_key(self) -> bytes:
        """Empty if this store does not have it."""
        self._by_call = self._read()
        return self._key

    def has_value(self, call: int, value: bytes) -> bool | None:
        """Whether a recorded call had this value. None if this store cannot tell."""
        if self._by_call is None:
            self._by_call = self._read()
        hashes = self._by_call.get(call)
        return None if hashes is None else _keyed_hash(self._key, value) in hashes

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def _append(self, line: str) -> None:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "w") as file:
            file.write(line + "\n")

    def _read(self) -> dict[int, list[str]]:
        try:
            key, *lines = self._path.read_text().splitlines()
            self._key = bytes.fromhex(key)
            by_call: dict[int, list[str]] = {}
            for call, *hashes in map(str.split, lines):  # A socket has a line for each message.
                by_call.setdefault(int(call), []).extend(hashes)
            return by_call
        except (OSError, ValueError):  # The run came from elsewhere, or the file is damaged.
            return {}
