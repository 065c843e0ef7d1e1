"""The store: hash-chained journals over shared blobs. docs/store.md gives the format."""

from evidence.store.catalog import Location, Store
from evidence.store.reader import StoredRun
from evidence.store.writer import RunWriter

__all__ = ["Location", "RunWriter", "Store", "StoredRun"]
