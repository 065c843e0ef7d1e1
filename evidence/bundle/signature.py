"""Signing a bundle's SHA256SUMS with an SSH key, and checking the signature, by ssh-keygen."""

import re
import subprocess
import tempfile
from pathlib import Path

from stillframe._core.evidence.base import encoding
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.programs import SSH_KEYGEN
from stillframe._core.evidence.bundle.checksums import SIGNATURE_FILE, SUMS_FILE
from stillframe._core.evidence.bundle.untrusted import InvalidBundle

_NAMESPACE = "stillframe"
_MAX_SIGNATURE_SIZE = 1 << 16
_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_KEY = re.compile(r"(?<!\S)(?:ssh|ecdsa|sk)-\S+\s+AAAA")
_FIRST_FIELD = re.compile(r'(?:"[^"]*"|\S)+')
_SIGNER_OPTION = re.compile(r"(?i)(?:^|,)(?:cert-authority(?:,|$)|namespaces=|valid-\w+=)")
_ARMOURED_SIGNATURE = re.compile(
    rb"-----BEGIN SSH SIGNATURE-----\n[A-Za-z0-9+/=\n]+-----END SSH SIGNATURE-----\n"
)


def sign(folder: Path, key: Path) -> None:
    """Write the bundle's SHA256SUMS.sig, with the private key in a file."""
    result = _ssh_keygen("-Y", "sign", "-n", _NAMESPACE, "-f", key, folder.absolute() / SUMS_FILE)
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise BadInput(f"ssh-keygen cannot sign with {key} ({reason}). Give a private SSH key.")


def check_signature(folder: Path) -> str | None:
    """Return the fingerprint of the key that signed, or None if the bundle is not signed."""
    path = folder / SIGNATURE_FILE
    if not path.exists():
        return None
    # ssh-keygen ignores what follows the last line, so prose could ride along there.
    is_small = path.stat().st_size < _MAX_SIGNATURE_SIZE
    if is_small and _ARMOURED_SIGNATURE.fullmatch(path.read_bytes()):
        sums = (folder / SUMS_FILE).read_text("utf-8")
        result = _ssh_keygen("-Y", "check-novalidate", "-n", _NAMESPACE, "-s", path, stdin=sums)
        fingerprint = _FINGERPRINT.search(result.stdout)
        if fingerprint and not result.returncode:
            return fingerprint[0]
    raise InvalidBundle("signature", f"{SIGNATURE_FILE} is not a signature of this {SUMS_FILE}")


def is_signed_by(folder: Path, fingerprint: str | None, signer: str) -> bool:
    """Whether --signer accepts the signature, which the key with this fingerprint has made.

    `signer` is a fingerprint, or a file of public keys or of allowed signers, in any mix.
    """
    if _FINGERPRINT.fullmatch(signer):
        return signer == fingerprint
    path = Path(signer).expanduser()
    text = encoding.decode_any(path.read_bytes()).text if path.exists() else ""
    if "PRIVATE KEY-----" in text:
        return fingerprint == _read_fingerprint(_ssh_keygen("-l", "-f", path).stdout, signer)
    lines = [line for line in map(str.strip, text.split("\n")) if not line.startswith("#")]
    if not any(map(_KEY.search, lines)):
        raise _not_keys(signer)
    return bool(fingerprint) and any(
        _line_accepts(line, folder, fingerprint) for line in filter(_KEY.search, lines)
    )


def _line_accepts(line: str, folder: Path, fingerprint: str | None) -> bool:
    first_field = _FIRST_FIELD.findall(line)[0]
    if _SIGNER_OPTION.search(first_field):
        return _allowed_signer_accepts(f"* {line}", folder)
    if _KEY.match(line) or '="' in first_field:  # A public key, perhaps from authorized_keys.
        listing = _ssh_keygen("-l", "-f", "-", stdin=line).stdout
        return listing.split()[1:2] == [fingerprint]  # The key's comment comes after that.
    return _allowed_signer_accepts(line, folder)


def _allowed_signer_accepts(line: str, folder: Path) -> bool:
    """OpenSSH judges the options. It gets one line, as it finds principals only in the first."""
    sums = (folder / SUMS_FILE).read_text("utf-8")
    with tempfile.NamedTemporaryFile() as file:
        file.write(f"{line}\n".encode())
        file.flush()
        files = "-f", file.name, "-s", folder.absolute() / SIGNATURE_FILE
        principals = _ssh_keygen("-Y", "find-principals", *files).stdout.splitlines()
        verify = "-Y", "verify", "-n", _NAMESPACE, *files
        return any(not _ssh_keygen(*verify, "-I", it, stdin=sums).returncode for it in principals)


def _read_fingerprint(listing: str, signer: str) -> str:
    if not listing:
        raise _not_keys(signer)
    return listing.split()[1]


def _not_keys(signer: str) -> BadInput:
    return BadInput(f"{signer} is neither a file of public SSH keys nor a SHA256: fingerprint.")


def _ssh_keygen(
    *arguments: str | Path, stdin: str | None = None
) -> subprocess.CompletedProcess[str]:
    command = [SSH_KEYGEN.find(), *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
