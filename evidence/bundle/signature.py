"""Signing a bundle's SHA256SUMS with an SSH key, and checking the signature, by ssh-keygen."""

import re
import shutil
import subprocess
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle.checksums import SIGNATURE_FILE, SUMS_FILE
from stillframe._core.evidence.bundle.untrusted import InvalidBundle

_NAMESPACE = "stillframe"
_MAX_SIGNATURE_SIZE = 1 << 16
_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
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


def read_fingerprints(signer: str) -> list[str]:
    """The fingerprints that --signer stands for: itself, or those of a file of public keys."""
    if _FINGERPRINT.fullmatch(signer):
        return [signer]
    fingerprints = _FINGERPRINT.findall(_ssh_keygen("-l", "-E", "sha256", "-f", signer).stdout)
    if not fingerprints:
        raise BadInput(f"{signer} is neither a file of public SSH keys nor a SHA256: fingerprint.")
    return fingerprints


def _ssh_keygen(
    *arguments: str | Path, stdin: str | None = None
) -> subprocess.CompletedProcess[str]:
    program = shutil.which("ssh-keygen")
    if not program:
        raise BadInput("Signatures need ssh-keygen, which is not on the PATH. Install OpenSSH.")
    command = [program, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
