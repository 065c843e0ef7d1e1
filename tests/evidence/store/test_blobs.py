import random

import pytest

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.store.blobs import BlobStore


def test_no_flipped_bit_in_a_header_passes_for_a_body_over_the_limit(tmp_path):
    blobs = BlobStore(tmp_path)
    blobs.folder.mkdir()
    body = " ".join(random.Random(0).choices(["book", "next", "the"], k=1200)).encode()
    address = blobs.put(body)
    path = blobs.loose_path(address)
    intact = path.read_bytes()
    descriptor = intact.index(b"\x28\xb5\x2f\xfd") + 4
    for bit in 6, 7:  # These two give the width of the size.
        damaged = bytearray(intact)
        damaged[descriptor] ^= 1 << bit
        path.write_bytes(damaged)
        with pytest.raises(Damage):
            blobs.get(address)
