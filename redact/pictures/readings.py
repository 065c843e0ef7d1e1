"""What OCR read in a picture. It takes seconds, so it is kept in the run's private folder."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base import ocr
from stillframe._core.evidence.base.pixels import Region, open_picture
from stillframe._core.evidence.datamodel.pictures import Picture
from stillframe._core.evidence.store.files import write_atomically

_FOLDER = "ocr-1"


class Reading(Struct, frozen=True):
    lines: list[ocr.TextBox]
    qr_codes: list[Region]


def read_picture(picture: Picture) -> Reading:
    """Raises Undecodable."""
    image = open_picture(picture.file())
    return Reading(ocr.read_lines(image), ocr.find_qr_codes(image))


def load_reading(run_folder: Path, picture_id: bytes) -> Reading | None:
    try:
        return msgspec.json.decode(_path(run_folder, picture_id).read_bytes(), type=Reading)
    except (OSError, ValueError):
        return None


def save_reading(run_folder: Path, picture_id: bytes, reading: Reading) -> None:
    path = _path(run_folder, picture_id)
    with suppress(OSError):  # A store that cannot be written to can still be published.
        path.parent.mkdir(0o700, exist_ok=True)
        write_atomically(path, msgspec.json.encode(reading), durable=False)


def _path(run_folder: Path, picture_id: bytes) -> Path:
    return run_folder / _FOLDER / f"{picture_id.hex()}.json"
