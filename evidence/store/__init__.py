"""The store: hash-chained journals over shared blobs. docs/store.md gives the format."""

from stillframe._core.evidence.store.catalog import Location, Store
from stillframe._core.evidence.store.reader import StoredRun
from stillframe._core.evidence.store.writer import RunWriter

__all__ = ["Location", "RunWriter", "Store", "StoredRun"]
