"""Linux's seccomp user notification: each connect(2) of a process tree waits for our answer.

A filter cannot be taken off, and with no one to answer, every connect fails. So this file is also
a script, which lets all through for the processes that outlive the session:

    python -I -S seccomp.py LISTENER
"""

import ctypes
import errno
import fcntl
import os
import re
import select
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Abi(NamedTuple):
    audit_arch: int
    seccomp: int
    connect: int


_ABIS = {"x86_64": _Abi(0xC000003E, 317, 42), "aarch64": _Abi(0xC00000B7, 277, 203)}
_MIN_KERNEL = (5, 8)  # It tells when the last process of a filter has ended.
_MIN_KERNEL_TO_HOLD = (5, 19)  # No signal but a fatal one ends a call that we have received.
_PIDFD_GETFD = 438

# From linux/{prctl,filter,seccomp}.h.
_PR_SET_NO_NEW_PRIVS = 38
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER_OFFSET, _ARCH_OFFSET = 0, 4
_RET_USER_NOTIF, _RET_ALLOW = 0x7FC00000, 0x7FFF0000
_SET_MODE_FILTER = 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 4, 8, 32
_NOTIF_RECV, _NOTIF_SEND = 0xC0502100, 0xC0182101
_NOTIF_CONTINUE = 1
_NOTIFICATION = struct.Struct("=QI4x16xi4xQI4x24x")
_RESPONSE = struct.Struct("=QqiI")

_SOCKADDR_BYTES = 24
_SOCKADDR_UNIX_BYTES = 110


class ConnectCall(NamedTuple):
    id: int
    thread: int
    descriptor: int
    address_pointer: int
    address_length: int

    def read_tcp_address(self) -> tuple[str, int] | None:
        """The IP address and port, or None if it is not TCP. Raises OSError if it is hidden."""
        address = self._read_address(b"TCP", _SOCKADDR_BYTES)
        family, port = int.from_bytes(address[:2], sys.byteorder), int.from_bytes(address[2:4])
        if family == socket.AF_INET and len(address) >= 8:
            return socket.inet_ntop(family, address[4:8]), port
        if family == socket.AF_INET6 and len(address) == _SOCKADDR_BYTES:
            return re.sub(r"^::ffff:(?=.*\.)", "", socket.inet_ntop(family, address[8:])), port
        return None

    def read_unix_path(self) -> str | None:
        """An absolute path, or @NAME. None if it is no Unix socket, or if it is hidden."""
        with suppress(OSError, OverflowError):
            if path := os.fsdecode(self._read_address(b"UNIX", _SOCKADDR_UNIX_BYTES)[2:]):
                if path.startswith("\0"):
                    return path.replace("\0", "@")
                process = f"/proc/{self.thread}/"
                path = re.sub("^/proc/self/", process, path.partition("\0")[0])
                return str(Path(process, "cwd", path))
        return None

    def _read_address(self, protocol: bytes, max_size: int) -> bytes:
        """Empty if the socket has another protocol."""
        if protocol not in _get_protocol(f"/proc/{self.thread}/fd/{self.descriptor}"):
            return b""
        with Path(f"/proc/{self.thread}/mem").open("rb", buffering=0) as memory:
            size = min(self.address_length, max_size)
            return os.pread(memory.fileno(), size, self.address_pointer)

    def copy_socket(self, pid: int) -> socket.socket | None:
        """The caller's socket, to connect in its place. None where the system does not allow it."""
        if _kernel_version() < _MIN_KERNEL_TO_HOLD:
            return None
        with suppress(OSError, AttributeError), os.fdopen(os.pidfd_open(pid), "rb", 0) as process:
            arguments = _PIDFD_GETFD, process.fileno(), self.descriptor, 0
            if (copy := ctypes.CDLL(None).syscall(*map(ctypes.c_long, arguments))) >= 0:
                return socket.socket(fileno=copy)
        return None


def _get_protocol(path: str) -> bytes:
    try:
        return os.getxattr(path, "system.sockprotoname")
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTSUP, errno.ENODATA):  # It is no socket.
            return b""
        raise


def drop_privileges() -> None:
    """Set no_new_privs on the calling thread: setuid programs that it starts gain nothing."""
    if _find_abi():
        ctypes.CDLL(None).prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def install_filter() -> int | None:
    """Filter the calling thread and what it starts. Returns the listener, if the system allows.

    It takes CAP_SYS_ADMIN or `drop_privileges`, and that no other filter has a listener.
    """
    abi = _find_abi()
    if abi is None:
        return None
    instructions = [
        (_LOAD, 0, 0, _ARCH_OFFSET),
        (_JUMP_IF_EQUAL, 0, 3, abi.audit_arch),
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_JUMP_IF_EQUAL, 0, 1, abi.connect),
        (_RETURN, 0, 0, _RET_USER_NOTIF),
        (_RETURN, 0, 0, _RET_ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    libc = ctypes.CDLL(None)
    for newer_flags in _WAIT_KILLABLE_RECV, 0:
        arguments = abi.seccomp, _SET_MODE_FILTER, _SPEC_ALLOW | _NEW_LISTENER | newer_flags
        listener: int = libc.syscall(*map(ctypes.c_long, arguments), program)
        if listener >= 0:
            return listener
    return None


def _find_abi() -> _Abi | None:
    if sys.platform != "linux" or hasattr(sys, "getandroidapilevel") or sys.maxsize < 1 << 32:
        return None
    if _kernel_version() < _MIN_KERNEL:
        return None
    with suppress(OSError):  # From 2 up, a user may not read the memory of their own children.
        scope = int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text())
        if scope > (1 if os.geteuid() else 2):
            return None
    return _ABIS.get(os.uname().machine)


def _kernel_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def is_unused(listener: int) -> bool:
    """Whether every process under the filter has ended."""
    return bool(_poll(listener, 0) & select.POLLHUP)


def receive(listener: int, timeout_ms: int | None = 0) -> ConnectCall | None:
    """None if no call is waiting, or if a signal has interrupted it."""
    if not _poll(listener, timeout_ms) & select.POLLIN:
        return None
    notification = bytearray(_NOTIFICATION.size)
    try:
        fcntl.ioctl(listener, _NOTIF_RECV, notification)
    except OSError:
        return None
    return ConnectCall(*_NOTIFICATION.unpack(notification))


def answer(listener: int, call: ConnectCall, code: int | None = None) -> None:
    """End the call with an errno or 0. With None, the kernel carries it out."""
    response = _RESPONSE.pack(call.id, 0, -(code or 0), _NOTIF_CONTINUE if code is None else 0)
    with suppress(OSError):  # The caller has been killed meanwhile.
        fcntl.ioctl(listener, _NOTIF_SEND, bytearray(response))


def _poll(listener: int, timeout_ms: int | None) -> int:
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    return sum(events for _, events in poller.poll(timeout_ms))


def _let_all_through(listener: int) -> None:
    while not is_unused(listener):
        if call := receive(listener, None):
            answer(listener, call)


if __name__ == "__main__" and os.fork() == 0:  # The session waits for the parent only.
    _let_all_through(int(sys.argv[1]))
