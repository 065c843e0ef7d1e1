"""Wire protocols: bytes to entries and back. A codec owns no socket; a peer does."""
