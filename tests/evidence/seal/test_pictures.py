"""Pictures in a seal, and in a bundle that keeps or covers them."""

import json
import random
import re
import subprocess
import sys
from base64 import b64decode, b64encode, urlsafe_b64encode

import pytest
from PIL import Image, PngImagePlugin

from stillframe import Draft, Policy, publish, seal
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.pixels import Pixels, Region
from stillframe._core.evidence.bundle.run import open_bundle_runs
from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.datamodel.events import Image as RecordedImage
from stillframe._core.evidence.datamodel.events import Note, Prompt, Snapshot, to_entry
from stillframe._core.evidence.datamodel.pictures import find_picture
from stillframe._core.evidence.seal import pictures, tiles, tree
from tests.fixtures.bundles import all_text, call, chat
from tests.fixtures.needs import ROOT
from tests.fixtures.pictures import as_file, drawn, opened, steps_with
from tests.vectors.test_second_verifier import second

FIRST, SECOND = (as_file(drawn(word, "PIN 4821", "Thank you")) for word in ("Paid", "Sent"))
DIGITS = b64encode(FIRST).decode()
COVER = {"keep": ("BINARY1",), "cover": ("BINARY1:10,36,80,16",)}


def images(folder):
    [run] = open_bundle_runs(folder)
    return [event.image for event in run.events() if isinstance(event, Snapshot)]


def outcomes(store, **policy):
    draft = Draft(next(store.runs()), policy=Policy(**policy), store=store.path)
    return [(it.label, it.state, it.reason) for it in draft.pictures()]


def test_a_picture_is_decoded_and_published_once(published, monkeypatch):
    decoded = []
    decode = pictures.decode_pixels
    monkeypatch.setattr(pictures, "decode_pixels", lambda it: decoded.append(it) or decode(it))
    again = {"data": urlsafe_b64encode(FIRST).decode()}
    folder = published(*steps_with(FIRST, SECOND), *call("/x", again, FIRST), off=("BINARY",))
    assert decoded == [FIRST, SECOND]
    assert [path.read_bytes() for path in sorted(folder.rglob("*.png"))] == [FIRST, SECOND]
    assert DIGITS[100:140] not in all_text(folder) and "⟦BINARY" not in all_text(folder)
    [run] = open_bundle_runs(folder)
    assert json.loads(list(run.entries_of(Request))[-1].body) == again
    assert second(folder) == (0, None)


def test_a_label_keeps_its_picture_and_no_other(published):
    folder = published(*steps_with(FIRST, SECOND), keep=("binary2",))
    first, kept = images(folder)
    assert first.url == "data:image/png;base64,⟦BINARY1⟧"
    assert b64decode(kept.url.partition(",")[2]) == SECOND and not kept.is_covered


def test_a_label_keeps_a_file_that_is_no_picture(published):
    files = [b"\0" + random.Random(seed).randbytes(600) for seed in range(3)]
    entries = [entry for file in files for entry in call("/x", file)]
    text = all_text(published(*entries, keep=("BINARY1", "BINARY3")))
    assert [b64encode(file).decode() in text for file in files] == [True, False, True]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF"])
def test_a_cover_changes_its_tiles_only_and_every_reader_has_it(published, kind):
    file = as_file(drawn("Paid", "PIN 4821", "Thank you"), kind)
    folder = published(*steps_with(file), **COVER)
    [image] = images(folder)
    shown, expected = opened(image.url), opened(b64encode(file).decode())
    covered = 0, 36, 96, 52
    assert {colour for _, colour in shown.crop(covered).getcolors()} == {(255, 0, 255), (0, 0, 0)}
    expected.paste(shown.crop(covered), covered)
    assert shown.tobytes() == expected.tobytes() and image.is_covered
    [run] = open_bundle_runs(folder)
    [prompt] = [event for event in run.events() if isinstance(event, Prompt)]
    assert prompt.messages[0].images[0].url == image.url
    assert image.url.encode() in list(run.entries_of(Request))[-1].body
    assert second(folder) == (0, None)


def test_an_event_gives_the_type_of_the_picture_that_it_has(published):
    url = "data:image/jpeg;base64," + b64encode(as_file(drawn("Paid"), "JPEG")).decode()
    entry = to_entry(Snapshot(image=RecordedImage(url=url)))
    assert images(published(entry, **COVER))[0].url.startswith("data:image/png;base64,iVBOR")
    assert images(published(entry, keep=("BINARY1",)))[0].url == url


def test_a_covered_tile_cannot_be_guessed(published):
    folder = published(*steps_with(FIRST), **COVER)
    proofs = (folder / "runs/1/pictures.jsonl").read_text()
    given = {b64decode(it) for it in re.findall(r'"([\w+/]+=+)"', proofs)}
    seeds = level = {it for it in given if len(it) == 16}
    for _ in range(2):
        level = {child for seed in level for child in tree.child_seeds(seed, 16)}
        seeds = seeds | level
    tile = opened(DIGITS).crop((0, 40, 32, 44)).tobytes()
    assert not given & {tree.tagged_hash(b"L", seed, tile) for seed in seeds}
    assert not given & {pictures.hash_file(FIRST, seed) for seed in seeds}
    assert find_picture(DIGITS).id not in given


@pytest.mark.parametrize("size", [(1, 1), (32, 64), (33, 65), (31, 1029), (530, 130)])
def test_any_covers_lead_to_the_sealed_hash(size):
    rng = random.Random(1)
    pixels, seed = Pixels(*size, rng.randbytes(3 * size[0] * size[1])), rng.randbytes(16)
    some = [Region(*(rng.uniform(0, side) for side in size * 2)) for _ in range(2)]
    for regions in [], some, [Region(-5, -5, 9999, 9999)]:
        covered = tiles.find_tiles(*size, regions)
        proof = tiles.prove_pixels(pixels, covered, seed)
        checked = tiles.check_pixels(tiles.paint_covers(pixels, covered), proof)
        assert checked == (tiles.hash_pixels(pixels, seed), sorted(covered))


def test_no_copy_shows_what_is_covered(published):
    nested = to_entry(Note(text=json.dumps({"data": DIGITS})))
    last_line = to_entry(Note(text="line\n" * 16 + DIGITS))
    folder = published(*steps_with(FIRST), nested, last_line, off=("BINARY",), **COVER)
    assert DIGITS[100:140] not in all_text(folder)
    assert all(path.read_bytes() != FIRST for path in folder.rglob("*.png"))


@pytest.mark.parametrize("hidden", ["image", "base64,", "data:image/png;base64,"])
@pytest.mark.parametrize("keep", [(), ("BINARY1",)])
def test_a_hole_can_stand_before_a_picture(published, hidden, keep):
    assert second(published(*steps_with(FIRST), hide=(hidden,), keep=keep)) == (0, None)


def test_a_mark_is_neither_a_leak_nor_a_text_to_review(published, store):
    assert images(published(*steps_with(FIRST), hide=("pictures",), **COVER))[0].is_covered
    draft = Draft(next(store.runs()), policy=Policy(**COVER), store=store.path)
    assert "pictures/" not in repr(draft.review())


def test_a_value_in_the_metadata_is_not_published(published, store):
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Author", "ann@shop.test")
    entries = steps_with(as_file(drawn("Paid"), pnginfo=metadata), text="I am ann@shop.test")
    folder = published(*entries, **COVER)
    assert images(folder)[0].is_covered and "ann@shop" not in all_text(folder)
    assert outcomes(store, keep=("BINARY1",)) == [
        ("BINARY1", "hidden", "its file has a hidden value in it")
    ]


def test_another_decoder_changes_no_root(stored, store, tmp_path, monkeypatch):
    root = seal(stored(*steps_with(FIRST))).root
    decode = pictures.decode_pixels
    monkeypatch.setattr(pictures, "decode_pixels", lambda file: decode(SECOND))
    [(_, state, reason)] = outcomes(store, **COVER)
    assert state == "hidden" and "other pixels" in reason
    for name, policy in {"covered": COVER, "kept": {"keep": ("BINARY1",)}}.items():
        bundle = publish(next(store.runs()), out=tmp_path / name, policy=Policy(**policy))
        assert bundle.root == root and len(list(bundle.folder.rglob("*.png"))) == (name == "kept")


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (FIRST, "Pillow is not installed"),
        (FIRST[:200], "damaged"),
        (as_file(Image.new("1", (6000, 6000))), "too large"),
        (as_file(drawn("a"), "GIF", save_all=True, append_images=[drawn("b")]), "animated"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_picture_with_no_tiles_is_kept_whole_or_hidden(stored, store, monkeypatch, file, cause):
    with monkeypatch.context() as patch:
        if file is FIRST:
            patch.setitem(sys.modules, "PIL.Image", None)
        seal(stored(*steps_with(file)))
    [(_, state, reason)] = outcomes(store, **COVER)
    assert state == "hidden" and cause in reason
    assert outcomes(store, keep=("BINARY1",)) == [("BINARY1", "shown", "")]


def test_a_run_of_the_first_release_keeps_a_picture_but_cannot_cover_it(store, tmp_path):
    archive = ROOT / "tests/formats/sealed-pictures.tar.gz"
    subprocess.run(["tar", "-xzpf", archive, "-C", store.path.parent], check=True)
    policy = Policy(keep=("BINARY1",))
    bundle = publish("shop", out=tmp_path / "kept", policy=policy, store=store.path)
    assert bundle.root == "90c416e5512609d01b2ab1cbacf52b32fb054b4c142f60efda9caa2a31448e45"
    kept, hidden = images(bundle.folder)
    assert opened(kept.url).size == (400, 120) and "⟦BINARY" in hidden.url
    assert open_bundle_runs(bundle.folder)[0].manifest.version == 1
    (_, state, reason), _ = outcomes(store, **COVER)
    assert state == "hidden" and "first release" in reason


@pytest.mark.parametrize("region", ["BINARY3:0,0,9,9", "BINARY1:400,0,9,9"])
def test_a_region_that_covers_nothing_stops_the_bundle(published, region):
    with pytest.raises(BadInput, match="is in no picture"):
        published(*steps_with(FIRST), keep=("BINARY1",), cover=(region,))


@pytest.mark.parametrize("region", ["BINARY1", "1:0,0,9,9", "BINARY1:0,0,0,9", "BINARY1:-1,0,9,9"])
def test_a_malformed_region_is_refused(region):
    with pytest.raises(BadInput, match="BINARY3:40,120,300,24"):
        Policy(cover=(region,))


def test_the_command_warns_of_pictures_that_it_keeps(cli, stored, store):
    stored(*steps_with(FIRST), *chat("PIN 4821"), name="shop")
    command = "publish", "shop", "--store", store.path, "--hide", "4821", "--out"
    assert "not searched" not in cli(*command, "plain").stderr
    assert "pictures are not searched" in cli(*command, "all", "--binary").stderr
    cli(*command, "covered", "--keep", "BINARY1", "--cover", COVER["cover"][0])
    assert "a screenshot, partly covered" in cli("show", "./covered").stdout
    assert "1 picture (1 partly covered)" in cli("verify", "./covered").stdout
