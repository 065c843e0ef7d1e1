"""RFC 3161 timestamps: asking an authority for a token, and checking one offline.

A token here is the authority's whole reply, a DER TimeStampResp, which `openssl ts` reads too.
"""

import re
from datetime import datetime
from hashlib import sha256
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stillframe._core.evidence.base import encoding, optional
from stillframe._core.evidence.base.errors import BadInput

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from rfc3161_client import TimeStampResponse

MAX_TOKEN_SIZE = 1 << 16
_TIMEOUT_SECONDS = 30
# The DER of a MessageImprint, up to its digest. The NULL after SHA-256's identifier is optional.
_SHA256_IMPRINT = rb"\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01(?:\x05\x00)?\x04\x20"
_SHA256_OID = "2.16.840.1.101.3.4.2.1"
_CERTIFICATES_TAG = 0xA0


class InvalidToken(Exception):
    """Why a token was not given, or does not check."""


class Token(NamedTuple):
    data: bytes
    time: datetime


def names_digest(token: bytes, digest: bytes) -> bool:
    """Whether a token names this SHA-256. That needs no library, and proves nothing of a time."""
    pattern = _SHA256_IMPRINT + re.escape(digest)
    return len(token) <= MAX_TOKEN_SIZE and re.search(pattern, token) is not None


def request_token(url: str, message: bytes) -> Token:
    """Ask for a token over a message. The authority is sent its SHA-256 and a random nonce."""
    _require_library()
    from rfc3161_client import HashAlgorithm, TimestampRequestBuilder

    request = TimestampRequestBuilder().data(message).hash_algorithm(HashAlgorithm.SHA256).build()
    data = _post(url, request.as_bytes())
    info = _parse(data, sha256(message).digest()).tst_info
    if info.nonce != request.nonce:
        raise InvalidToken("its token answers another request")
    return Token(data, info.gen_time)


def read_certificates(path: Path) -> "list[Certificate]":
    """The certificates of a PEM or DER file."""
    _require_library()
    from cryptography import x509

    if not path.is_file():
        raise BadInput(f"There is no file {path}. Give the timestamp authority's root certificate.")
    data = path.read_bytes()
    try:
        if data.startswith((b"\x30\x81", b"\x30\x82")):
            return [x509.load_der_x509_certificate(data)]
        return x509.load_pem_x509_certificates(encoding.decode(data).encode())
    except (ValueError, x509.InvalidVersion):
        raise BadInput(
            f"{path} holds no certificate. Give the timestamp authority's root certificate, as "
            "PEM or DER."
        ) from None


def check_token(token: bytes, digest: bytes, trusted: "list[Certificate]") -> datetime:
    """The token's time, if its signer may give timestamps and has a chain to a trusted root.

    The chain must have been valid at that time. Nothing is fetched, so revocation is not checked.
    """
    from cryptography import x509
    from rfc3161_client import VerificationError, VerifierBuilder

    response = _parse(token, digest)
    try:
        VerifierBuilder(roots=list(trusted)).build().verify(response, digest)
    except (VerificationError, ValueError, x509.InvalidVersion, x509.DuplicateExtension) as error:
        reason = re.search(r"Verify error: ?([a-z -]+)", str(error))
        raise InvalidToken(reason[1] if reason else "its signature is not valid") from None
    return response.tst_info.gen_time


def _require_library() -> None:
    try:
        import rfc3161_client  # noqa: F401
    except ImportError:
        raise BadInput(optional.TIMESTAMPS.hint()) from None


def _post(url: str, query: bytes) -> bytes:
    # The HTTP client is slow to import, and checking a token needs none.
    from urllib3.exceptions import HTTPError

    from stillframe._core.evidence.base import http

    try:
        with http.client(url).request(
            "POST",
            url,
            body=query,
            headers={"Content-Type": "application/timestamp-query"},
            timeout=_TIMEOUT_SECONDS,
            redirect=False,
            preload_content=False,
        ) as response:
            if response.status != 200:
                raise InvalidToken(f"it answered HTTP {response.status} {response.reason}")
            return response.read(MAX_TOKEN_SIZE + 1)
    except (HTTPError, HTTPException, ValueError) as error:
        raise InvalidToken(f"it cannot be reached: {http.describe_error(error)}") from None


def _parse(token: bytes, digest: bytes) -> "TimeStampResponse":
    from rfc3161_client import PKIStatus, decode_timestamp_response

    try:
        response = decode_timestamp_response(_sort_certificates(token))
        if response.status != PKIStatus.GRANTED:
            reason = " ".join(response.status_string) or f"status {response.status}"
            raise InvalidToken(f"it refused, with {reason!r:.200}")
        imprint = response.tst_info.message_imprint
    except ValueError:
        raise InvalidToken("that is not an RFC 3161 reply") from None
    # The library compares the digest, but not the name of its algorithm.
    is_sha256 = imprint.hash_algorithm.dotted_string == _SHA256_OID
    if not (is_sha256 and imprint.message == digest and names_digest(token, digest)):
        raise InvalidToken("the token is for another root")
    return response


def _sort_certificates(token: bytes) -> bytes:
    """The library demands DER's order in the set of certificates, which OpenSSL does not keep.

    The set is not signed, so sorting it changes nothing that a signature covers.
    """
    fields = _split_der(token)
    for _ in "TimeStampResp", "ContentInfo", "content", "SignedData":
        fields = _split_der(_der_content(fields[-1])) if fields else []
    for field in fields:
        if field[0] == _CERTIFICATES_TAG:
            certificates = _der_content(field)
            return token.replace(certificates, b"".join(sorted(_split_der(certificates))), 1)
    return token


def _split_der(data: bytes) -> list[bytes]:
    """The values in a row, each with its tag and length. What is not DER fails later."""
    values = []
    while len(data) > 1:
        header = _der_header_size(data)
        end = header + (int.from_bytes(data[2:header]) if header > 2 else data[1])
        values.append(data[:end])
        data = data[end:]
    return values


def _der_content(value: bytes) -> bytes:
    return value[_der_header_size(value) :]


def _der_header_size(value: bytes) -> int:
    return 2 + max(value[1] - 0x80, 0)
