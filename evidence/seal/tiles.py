"""A picture's pixels as a sequence of salted tiles, which can be covered. Fixed by the format.

The tiles go down each column, and the columns from left to right. The letters in the hashes are:

    L tile   M all the pixels   G group
"""

from collections.abc import Iterable, Sequence, Set
from hashlib import sha256
from math import ceil, floor
from typing import Any

from stillframe._core.evidence.base.pixels import Pixels, Region
from stillframe._core.evidence.seal.check_proof import InvalidProof, decode_base64
from stillframe._core.evidence.seal.make_proof import Proof, encode_base64
from stillframe._core.evidence.seal.tree import (
    FAN_OUT,
    HASH_SIZE,
    SEED_SIZE,
    child_seeds,
    encode_count,
    split_groups,
    tagged_hash,
)

# Flat, so that covering a line of text spares the lines above and below it.
TILE_WIDTH, TILE_HEIGHT = 32, 4
_STRIPES = (b"\xff\x00\xff" * 4 + b"\x00\x00\x00" * 4) * (TILE_WIDTH // 8 + 1)


def find_tiles(width: int, height: int, regions: Iterable[Region]) -> frozenset[int]:
    """The index of each tile that a region touches, in a picture of this size."""
    per_column = ceil(height / TILE_HEIGHT)
    return frozenset(
        column * per_column + row
        for region in regions
        for column in _find_touched(region.x, region.width, width, TILE_WIDTH)
        for row in _find_touched(region.y, region.height, height, TILE_HEIGHT)
    )


def _find_touched(start: float, length: float, limit: int, tile_size: int) -> range:
    start, end = max(start, 0), min(start + length, limit)
    return range(floor(start / tile_size), ceil(end / tile_size)) if start < end else range(0)


def paint_covers(pixels: Pixels, covered: Iterable[int]) -> Pixels:
    """A copy with diagonal stripes of magenta and black in these tiles."""
    width, height, _ = pixels
    rgb = bytearray(pixels.rgb)
    for index in covered:
        column, row = divmod(index, ceil(height / TILE_HEIGHT))
        x, top = column * TILE_WIDTH, row * TILE_HEIGHT
        size = 3 * min(TILE_WIDTH, width - x)
        for y in range(top, min(top + TILE_HEIGHT, height)):
            start, shift = 3 * (y * width + x), 3 * (y % 8)
            rgb[start : start + size] = _STRIPES[shift : shift + size]
    return Pixels(width, height, bytes(rgb))


def hash_pixels(pixels: Pixels, seed: bytes) -> bytes:
    return _hash_all(pixels, _hash_children(_cut(pixels), seed))


def prove_pixels(pixels: Pixels, covered: Set[int], seed: bytes) -> Proof:
    """A seed for each tile or group that is shown whole, and a hash for each that is covered."""
    tiles = _cut(pixels)

    def prove(indexes: Sequence[int], seed: bytes) -> Proof:
        if covered.isdisjoint(indexes):
            return encode_base64(seed)
        groups = split_groups(indexes)
        proofs: list[Proof] = []
        for group, child_seed in zip(groups, child_seeds(seed, len(groups)), strict=True):
            if all(index in covered for index in group):
                own = tiles[group[0] : group[-1] + 1]
                proofs.append(encode_base64(_hash_child(own, child_seed, len(indexes) > FAN_OUT)))
            else:
                proofs.append(prove(group, child_seed))
        return proofs

    return prove(range(len(tiles)), seed)


def check_pixels(pixels: Pixels, proof: Any) -> tuple[bytes, list[int]]:
    """The hash of the pixels before any were covered, and the covered tiles. Both are untrusted."""
    tiles = _cut(pixels)
    covered: list[int] = []

    def hash_children(indexes: Sequence[int], proof: Any) -> bytes:
        if type(proof) is not list:
            own = tiles[indexes[0] : indexes[-1] + 1]
            return _hash_children(own, decode_base64(proof, SEED_SIZE))
        groups = split_groups(indexes)
        if len(groups) != len(proof):
            raise InvalidProof("the tiles and their proof differ in number")
        is_group = len(indexes) > FAN_OUT
        hashes = b""
        for group, child in zip(groups, proof, strict=True):
            if is_group and type(child) is list:
                hashes += tagged_hash(b"G", hash_children(group, child))
            elif len(data := decode_base64(child, SEED_SIZE, HASH_SIZE)) == HASH_SIZE:
                covered.extend(group)
                hashes += data
            else:
                hashes += _hash_child(tiles[group[0] : group[-1] + 1], data, is_group)
        return hashes

    return _hash_all(pixels, hash_children(range(len(tiles)), proof)), covered


def _cut(pixels: Pixels) -> list[bytes]:
    width, _, rgb = pixels
    tiles = []
    for x in range(0, width, TILE_WIDTH):
        size = 3 * min(TILE_WIDTH, width - x)
        column = b"".join([rgb[at : at + size] for at in range(3 * x, len(rgb), 3 * width)])
        size *= TILE_HEIGHT
        tiles += [column[at : at + size] for at in range(0, len(column), size)]
    return tiles


def _hash_all(pixels: Pixels, children: bytes) -> bytes:
    return tagged_hash(b"M", encode_count(pixels.width), encode_count(pixels.height), children)


def _hash_child(tiles: Sequence[bytes], seed: bytes, is_group: bool) -> bytes:
    if is_group:
        return tagged_hash(b"G", _hash_children(tiles, seed))
    return tagged_hash(b"L", seed, tiles[0])


def _hash_children(tiles: Sequence[bytes], seed: bytes) -> bytes:
    if len(tiles) > FAN_OUT:
        groups = split_groups(tiles)
        seeds = child_seeds(seed, len(groups))
        return b"".join([_hash_child(*pair, True) for pair in zip(groups, seeds, strict=True)])
    pairs = zip(child_seeds(seed, len(tiles)), tiles, strict=True)
    return b"".join([sha256(b"L" + salt + tile).digest() for salt, tile in pairs])
