"""Where HTTP trailers are kept: a request's among its headers, and a reply's in its End."""

from stillframe._core.evidence.datamodel.entries import Headers

# The rest of the name still says whether the value is a credential to be masked.
_PREFIX = "Stillframe-Trailer-"


def as_headers(trailers: Headers) -> Headers:
    return tuple((_PREFIX + name, value) for name, value in trailers)


def split_off(fields: Headers) -> tuple[Headers, Headers]:
    """The headers and the trailers, of the fields of a stored request."""
    trailers = [(name[len(_PREFIX) :], value) for name, value in fields if name.startswith(_PREFIX)]
    if not trailers:
        return fields, ()
    return tuple(field for field in fields if not field[0].startswith(_PREFIX)), tuple(trailers)


def as_body(trailers: Headers) -> bytes:
    """A line for each field, as on the wire."""
    return "".join([f"{name}: {value}\r\n" for name, value in trailers]).encode("latin-1")
