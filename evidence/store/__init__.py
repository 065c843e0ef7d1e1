"""The store: hash-chained journals over shared blobs. docs/store-format.md has more.

Start at `catalog.Store`. A run is written by `writer` and read by `reader`. Its entries are in a
`journal`, and its large bodies are `blobs`, which `pack` compresses together.
"""

from stillframe._core.evidence.store.catalog import Location, Store
from stillframe._core.evidence.store.reader import StoredRun
from stillframe._core.evidence.store.writer import RunWriter

__all__ = ["Location", "RunWriter", "Store", "StoredRun"]
