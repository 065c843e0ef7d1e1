"""Signing a bundle's SHA256SUMS with an SSH key."""

import re
import shutil
import subprocess
from pathlib import Path

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.bundle import checksums
from stillframe._core.evidence.bundle.reading import Invalid

NAME = f"{checksums.NAME}.sig"
_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_ARMOUR = re.compile(
    rb"-----BEGIN SSH SIGNATURE-----\n[A-Za-z0-9+/=\n]+-----END SSH SIGNATURE-----\n"
)


def sign(folder: Path, key: Path) -> None:
    done = _keygen("-Y", "sign", "-n", "stillframe", "-f", key, folder.absolute() / checksums.NAME)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2]
        raise BadInput(f"ssh-keygen cannot sign with {key} ({reason}). Give a private SSH key.")


def signer_of(folder: Path) -> str | None:
    """The fingerprint of the key that signed, or None if there is no signature."""
    if not (path := folder / NAME).exists():
        return None
    # ssh-keygen ignores what follows the last line, so prose could ride along there.
    if path.stat().st_size < 1 << 16 and _ARMOUR.fullmatch(path.read_bytes()):
        sums = (folder / checksums.NAME).read_text("utf-8")
        done = _keygen("-Y", "check-novalidate", "-n", "stillframe", "-s", path, stdin=sums)
        if not done.returncode and (found := _FINGERPRINT.search(done.stdout)):
            return found[0]
    raise Invalid("signature", f"{NAME} is not a signature of this {checksums.NAME}")


def fingerprints(key: str) -> list[str]:
    """Of a file of public keys. A fingerprint stands for itself."""
    if _FINGERPRINT.fullmatch(key):
        return [key]
    if not (found := _FINGERPRINT.findall(_keygen("-l", "-E", "sha256", "-f", key).stdout)):
        raise BadInput(f"{key} is neither a file of public SSH keys nor a SHA256: fingerprint.")
    return found


def _keygen(*arguments: str | Path, stdin: str | None = None) -> subprocess.CompletedProcess[str]:
    if not (program := shutil.which("ssh-keygen")):
        raise BadInput("Signatures need ssh-keygen, which is not on the PATH. Install OpenSSH.")
    command = [program, *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
