"""Telling a client that has only finished sending from one that has closed its socket."""

from contextlib import suppress
from pathlib import Path

_FIN_WAIT = ("04", "05")


def is_still_reading(client_port: int, server_port: int) -> bool:
    """Whether a process on this machine still holds the client's end of a connection.

    TCP shows both cases as the same FIN. Linux lists a closed socket with no inode. Where there
    is no such list, the client counts as gone, as it does for most HTTP servers.
    """
    client, server = f":{client_port:04X}", f":{server_port:04X}"
    for table in "/proc/net/tcp", "/proc/net/tcp6":
        with suppress(OSError):
            for line in Path(table).read_text().splitlines()[1:]:
                _, local, remote, state, _, _, _, _, _, inode, *_ = line.split()
                if local.endswith(client) and remote.endswith(server) and state in _FIN_WAIT:
                    return inode != "0"
    return False
