"""Bytes on a connection to entries and back. A codec owns no socket; a peer does."""
