"""Values that are masked as credentials, and so are not compared, though they may be none.

`?key=PROJ-1234` is stored as `?key=REDACTED`, which `?key=PROJ-9999` matches too.
"""

import os
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.datamodel.entries import PAGES, Entry, Message, Request, header_value
from stillframe._core.evidence.run import Header
from stillframe._core.recorder.recording import CredentialFilter
from stillframe._core.redact.capture.credentials import (
    NamedCredential,
    find_in_command,
    find_in_headers,
    find_in_url,
    is_surely_credential,
)
from stillframe._core.redact.capture.known_values import MASK
from stillframe._core.replay.match.ignore import HEADER, QUERY, IgnoreRules
from stillframe._core.replay.match.index import phone_home_key

_AUTHORIZATION_FIELD = re.compile(r'([\w-]+)="')
_MAX_PLACES = 20
_PLAIN = re.compile(r".{1,7}|(?=.{,19}$)[A-Za-z][a-z]*(?:[-_+ ][A-Za-z][a-z]*)*|[A-Z]{8,12}")
_RANDOM_PART = re.compile(r"[\da-fA-F]{8}|[A-Za-z\d]{16}|(?=.*[a-z].*[A-Z])[\w-]{20}")
# A client of a local model must give some key, and `none` or `ollama` is usual.
_MODEL_KEY_HEADER = re.compile(r"authorization|[\w-]*api-key")


class MaskedValues:
    """A credential filter that notes each such value which the replayed agent sends."""

    def __init__(
        self, scrubber: CredentialFilter, command: Sequence[str], ignore: IgnoreRules
    ) -> None:
        self._scrubber = scrubber
        self._ignore = ignore
        given = [*map(NamedCredential._make, os.environ.items()), *find_in_command(command)]
        self._keys = {item.value for item in given if is_surely_credential(item)}
        self._arguments = [item for item in find_in_command(command) if self._is_doubtful(item)]
        self._first_request_by_place: dict[str, str] = {}

    def scrub_header(self, header: Header) -> Header:
        return self._scrubber.scrub_header(header)

    def scrub_entry(self, entry: Entry) -> Entry:
        scrubbed = self._scrubber.scrub_entry(entry)
        if isinstance(entry, Request) and isinstance(scrubbed, Request):
            if entry.tap != PAGES and not phone_home_key(entry):
                label = f"{scrubbed.method} {scrubbed.target.partition('?')[0]}"
                self._note(self._find_places(entry), label)
                self._note(self._find_arguments(entry, scrubbed), label)
        elif isinstance(entry, Message) and isinstance(scrubbed, Message) and entry.by == "agent":
            self._note(self._find_arguments(entry, scrubbed), "a message on a socket")
        return scrubbed

    def describe(self) -> Iterator[str]:
        for place, label in self._first_request_by_place.items():
            yield f"{label} has {place}, which is masked as a credential and was not compared."

    def _note(self, places: Iterator[str], label: str) -> None:
        for place in places:
            if len(self._first_request_by_place) < _MAX_PLACES:
                self._first_request_by_place.setdefault(place, label)

    def _find_places(self, request: Request) -> Iterator[str]:
        for lead, value in find_in_url(request.target):
            name = lead.strip("?&=")
            is_doubtful = self._is_doubtful(NamedCredential(name, value))
            if is_doubtful and not self._ignore.ignores(QUERY, name):
                yield QUERY + name
        for name, value in find_in_headers(request.headers):
            name = name.lower()
            if name == "authorization":  # OAuth 1 has its fields here, and a rule may name them.
                for field in _AUTHORIZATION_FIELD.findall(value):
                    self._ignore.ignores(HEADER, field)
                if self._has_plain_user(request) and not self._ignore.ignores(HEADER, name):
                    yield f"a user's name in {HEADER}{name}"
            elif name == "cookie" and not self._ignore.ignores(HEADER, name):
                cookies = (pair.strip().partition("=")[::2] for pair in value.split(";"))
                doubtful = filter(self._is_doubtful, map(NamedCredential._make, cookies))
                yield from (f"the cookie {cookie.name}" for cookie in doubtful)
            elif name.endswith("idempotency-key"):
                is_chosen = MASK not in value and not _RANDOM_PART.search(value)
                if is_chosen and not self._ignore.ignores(HEADER, name):
                    yield HEADER + name
            elif name[0] not in "?&" and not _MODEL_KEY_HEADER.fullmatch(name):
                is_doubtful = self._is_doubtful(NamedCredential(name, value))
                if is_doubtful and not self._ignore.ignores(HEADER, name):
                    yield HEADER + name

    def _find_arguments(self, sent: Request | Message, masked: Request | Message) -> Iterator[str]:
        """What the command gives after `--key` is masked wherever it turns up."""
        for name, value in self._arguments:
            spelt = value.encode(errors="surrogatepass")
            if spelt in _text_of(sent) and spelt not in _text_of(masked):
                yield f"the command's {name.strip(' ?&=:')}"

    def _has_plain_user(self, request: Request) -> bool:
        scheme, _, encoded = header_value(request.headers, "authorization").partition(" ")
        try:
            user = b64decode(encoded).decode().partition(":")[0]
        except ValueError:
            return False
        is_known = user in self._keys or MASK in user
        return scheme.lower() == "basic" and not is_known and bool(_PLAIN.fullmatch(user))

    def _is_doubtful(self, item: NamedCredential) -> bool:
        # A mask is what the recording gave the agent, which only sends it back.
        is_known = not item.value or item.value in self._keys or MASK in item.value
        return not is_known and (
            not is_surely_credential(item) or bool(_PLAIN.fullmatch(item.value))
        )


def _text_of(entry: Request | Message) -> bytes:
    if isinstance(entry, Request):
        return entry.target.encode(errors="surrogatepass") + b"\n" + entry.body
    return entry.body
