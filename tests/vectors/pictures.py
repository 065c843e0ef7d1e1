"""The vectors of bundles with pictures. Each bad one is `good/pictures` with one thing wrong."""

import json
import zlib
from base64 import urlsafe_b64encode

from stillframe._api.publish import Policy
from stillframe._core.evidence.bundle.png import read_png, write_png
from stillframe._core.evidence.datamodel.pictures import COVERED_CHUNK, png_chunk
from stillframe._core.evidence.seal.tiles import paint_covers
from tests.fixtures.bundles import call, edit, fresh_derived
from tests.fixtures.pictures import as_file, drawn, steps_with

COVERED, AS_RECORDED = "runs/1/pictures/1.png", "runs/1/pictures/3.jpg"
PROOFS = "runs/1/pictures.jsonl"
POLICY = Policy(keep=("BINARY1", "BINARY3"), cover=("BINARY1:0,32,64,60", "BINARY1:96,0,4,99"))


def picture_run():
    """One picture is covered, one hidden and one kept. The sides are no multiples of a tile's."""
    first, second = (as_file(drawn(text, "PIN 4821", size=(100, 70))) for text in ("Paid", "Sent"))
    photo = as_file(drawn("A boot", size=(70, 30)), "JPEG")
    again = {"data": urlsafe_b64encode(first).decode()}
    return [*steps_with(first, second), *call("/boot.jpg", again, photo)]


def in_file(name, change_bytes):
    def change(folder):
        (folder / name).write_bytes(change_bytes((folder / name).read_bytes()))
        fresh_derived(folder)

    return change


def in_pixels(change_pixels):
    return in_file(COVERED, lambda file: write_png(change_pixels(read_png(file)[0]), True))


def with_dot(x, y):
    def change(pixels):
        rgb = bytearray(pixels.rgb)
        rgb[3 * (y * pixels.width + x) + 1] ^= 0x80
        return pixels._replace(rgb=bytes(rgb))

    return in_pixels(change)


def in_stream(change_stream):
    def change(file):
        start = file.index(b"IDAT")
        return (
            file[: start - 4]
            + png_chunk(b"IDAT", change_stream(file[start + 4 : -16]))
            + file[-12:]
        )

    return in_file(COVERED, change)


def with_size(width, height):
    header = png_chunk(b"IHDR", width.to_bytes(4) + height.to_bytes(4) + b"\x08\x02\0\0\0")
    return in_file(COVERED, lambda file: file[:8] + header + file[33:])


def in_listing(change_pictures):
    def change(folder):
        manifest = json.loads((folder / "bundle.json").read_bytes())
        change_pictures(manifest["pictures"])
        (folder / "bundle.json").write_text(json.dumps(manifest, indent=1) + "\n")
        fresh_derived(folder)

    return change


def unmarked_picture(folder):
    """A file that has a proof, though no record has its mark."""
    (folder / "runs/1/pictures/4.jpg").write_bytes((folder / AS_RECORDED).read_bytes())
    proof = (folder / PROOFS).read_bytes().splitlines(keepends=True)[-1]
    with (folder / PROOFS).open("ab") as proofs:
        proofs.write(proof.replace(b"3.jpg", b"4.jpg"))
    in_listing(lambda pictures: pictures.update({"runs/1/pictures/4.jpg": 0}))(folder)


def renamed(new):
    def change(folder):
        (folder / AS_RECORDED).rename(folder / "runs/1/pictures" / new)
        for name in "bundle.json", PROOFS, "runs/1/entries.jsonl":
            edit(folder / name, "pictures/3.jpg", f"pictures/{new}")
        fresh_derived(folder)

    return change


def in_entries(old, new):
    return in_file("runs/1/entries.jsonl", lambda data: data.replace(old.encode(), new.encode(), 1))


BAD_PICTURES = {
    "changed-pixel": ("root", with_dot(5, 5)),
    "painted-tile": ("root", in_pixels(lambda pixels: paint_covers(pixels, [2]))),
    "changed-recorded-picture": ("root", in_file(AS_RECORDED, lambda file: file + b"It passed.")),
    "other-picture": ("root", in_entries('"⟦pictures/1.png⟧', '"⟦pictures/3.jpg⟧')),
    "other-alphabet": ("root", in_entries("⟦pictures/3.jpg⟧", "⟦pictures/3.jpg#urlsafe⟧")),
    "words-in-cover": ("picture", with_dot(20, 50)),
    "words-in-covered-group": ("picture", with_dot(97, 69)),
    "extra-chunk": (
        "picture",
        in_file(COVERED, lambda it: it[:-12] + png_chunk(b"tEXt", b"Title\0It passed.") + it[-12:]),
    ),
    "after-png": ("picture", in_file(COVERED, lambda file: file + b"It passed.")),
    "after-rows": ("picture", in_stream(lambda stream: stream + b"It passed.")),
    "filtered-row": (
        "picture",
        in_stream(lambda stream: zlib.compress(b"\1" + zlib.decompress(stream)[1:])),
    ),
    "pixel-bomb": ("picture", in_stream(lambda _: zlib.compress(bytes(1 << 23)))),
    "huge-picture": ("picture", with_size(30_000, 30_000)),
    "unmarked-covers": ("picture", in_file(COVERED, lambda it: it.replace(COVERED_CHUNK, b""))),
    "miscounted-covers": ("picture", in_listing(lambda pictures: pictures.update({COVERED: 0}))),
    "unmarked-picture": ("picture", unmarked_picture),
    "other-suffix": ("picture", renamed("3.png")),
    "misnumbered-picture": ("labels", renamed("7.jpg")),
    "unproved-mark": ("form", in_entries("⟦pictures/1.png⟧", "⟦pictures/9.png⟧")),
    "mark-in-text": ("form", in_entries("⟦pictures/1.png⟧", "⟦pictures/1.png⟧ passed")),
}
