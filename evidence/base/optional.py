"""The packages that an installation may lack, what each is for, and how to install it.

`stillframe doctor` lists this table, and the hints in all other messages come from it.
"""

import re
import shlex
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_MODULE_BY_PACKAGE = {"pillow": "PIL", "google-re2": "re2"}


class Optional(NamedTuple):
    """An extra of pyproject.toml, or a package that the base install leaves out on a phone."""

    name: str
    purpose: str
    packages: tuple[str, ...]
    is_extra: bool = True

    def is_installed(self) -> bool:
        """This imports nothing, since some of the packages take a second to load."""
        modules = (_MODULE_BY_PACKAGE.get(name, name.replace("-", "_")) for name in self.packages)
        return all(map(find_spec, modules))

    def hint(self) -> str:
        what = f"The `{self.name}` extra" if self.is_extra else f"The package {self.name}"
        command = install_command(self.packages)
        return f"{what} is needed for {self.purpose}. Install it with: {command}"


def _package(name: str, purpose: str) -> Optional:
    return Optional(name, purpose, (name,), is_extra=False)


LIVE = Optional("live", "the demo's small model", ("gguf", "huggingface-hub", "numpy"))
OCR = Optional("ocr", "reading the text in screenshots", ("onnxruntime", "rapidocr"))
PICTURES = Optional("pictures", "sharp screenshots in the terminal", ("textual-image",))
NAMES = Optional("names", "finding people's names", ("huggingface-hub", "numpy", "safetensors"))
REMOTE = Optional("remote", "stores and bundles at a URL", ("fsspec", "s3fs"))
CLUSTER = Optional("cluster", "working on a dask cluster", ("distributed",))
EXTRAS = LIVE, OCR, PICTURES, NAMES, REMOTE, CLUSTER

TRUSTME = _package("trustme", "recording HTTPS")
PSUTIL = _package("psutil", "telling the agent's own servers from others")
PILLOW = _package("pillow", "covering secrets in screenshots")
TIMESTAMPS = _package("rfc3161-client", "timestamps")
RE2 = _package("google-re2", "gitleaks rules, and a faster search for secrets")
AHOCORASICK = _package("ahocorasick-rs", "a faster search for secrets")


def _read_version_bounds() -> dict[str, str]:
    from importlib.metadata import requires  # It is slow to import.

    matches = (re.match(r"([\w.-]+)([^;]*)", line) for line in requires("stillframe") or ())
    return {match[1]: match[2].strip() for match in matches if match}


def install_command(packages: tuple[str, ...]) -> str:
    """A shell command that installs into the Python that is running, whatever is on the PATH.

    It names the packages themselves. "stillframe[ocr]" could fetch a stranger's package of our name
    from PyPI, and ".[ocr]" needs a clone and would undo an editable install.
    """
    bounds = _read_version_bounds()
    requirements = [name + bounds.get(name, "") for name in packages]
    python = sys.executable
    is_system = sys.prefix == sys.base_prefix
    # Then stillframe itself can only have been installed with this flag.
    if is_system and Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists():
        requirements = ["--break-system-packages", *requirements]
    with_pip = shlex.join([python, "-m", "pip", "install", *requirements])
    if find_spec("pip"):
        return with_pip
    # The environments of `uv venv` and `uv tool` have no pip.
    if uv := shutil.which("uv"):
        is_ours = Path(uv).parent == Path(python).parent  # Then it may be on no other PATH.
        program = uv if is_ours else "uv"
        return shlex.join([program, "pip", "install", "--python", python, *requirements])
    return f"{shlex.join([python, '-m', 'ensurepip'])} && {with_pip}"
