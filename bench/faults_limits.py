"""Input beyond each limit, at its default, must be refused under a cap on memory and time."""

import gzip
import resource
import struct
import sys
import zipfile
from contextlib import chdir
from pathlib import Path

import msgpack
import zstandard

from bench.faults_scene import Tally, command, put, service
from stillframe._core.evidence.datamodel.entries import Chunk, End, Exit, Reply, Request
from stillframe._core.evidence.run import Header, Summary
from stillframe._core.evidence.store import Store, files, frames, journal
from stillframe._core.evidence.store.bodies import Insert, Recipe

MEGABYTE = 1 << 20
MEMORY, SECONDS = 1536 * MEGABYTE, 10
HUGE = 2048 * MEGABYTE
IMPORT = "import", "input", "--passed", "ok"


def bomb():
    """A small zstd frame that holds more than the cap on memory: blocks of one repeated byte."""
    blocks, size = HUGE >> 17, 1 << 17
    start = zstandard.FRAME_HEADER + struct.pack("<BBI", 0x80, 0x38, HUGE)
    runs = ((size << 3 | 2 | (n == blocks - 1)).to_bytes(3, "little") + b"a" for n in range(blocks))
    return start + b"".join(runs)


def long_line():
    with Path("input").open("wb") as file:
        file.write(b'{"ok": true}\n' * 9999 + b'{"ok": "')
        file.truncate(HUGE)
    return IMPORT


def gzipped_line():
    piece = gzip.compress(b"a" * MEGABYTE)
    Path("input").write_bytes(gzip.compress(b'{"ok": true}\n{"ok": "') + piece * (HUGE >> 20))
    return IMPORT


def nested(content):
    Path("input").write_bytes(content)
    return IMPORT


def archive():
    with zipfile.ZipFile("input", "w") as file:
        for number in range(9):
            file.writestr(f"{number}.json", "{}")
            file.filelist[-1].file_size = HUGE - 1
    return IMPORT


def encoded_reply():
    with Store().begin(Header()) as writer:
        writer.append(
            Request(method="POST", target="/v1/chat/completions", body=b'{"messages": []}'),
            Reply(status=200, headers=(("Content-Encoding", "zstd"),)),
            Chunk(body=bomb()),
            End(),
        )
        writer.finish(Exit(), Summary(ending="exited"))
    return "show", "last"


def blob():
    put(Store(), ["page"])
    next(Store().path.glob("blobs/*/*")).write_bytes(files.format_line("blob") + bomb())
    return ("verify",)


def block():
    address = next(put(Store(), ["page"]).blob_uses()).address
    Store().pack()
    table = frames.encode_frame(msgpack.packb([(address, HUGE)]))
    for name in Store().layout.blobs.block_names():
        (Store().layout.blocks / name).write_bytes(files.format_line("block") + table + bomb())
    return ("verify",)


def recipe():
    """A few bytes of a journal put one blob into a body a great many times."""
    run = put(Store(), ["page"])
    text = Insert(0, "raw", Store().layout.blobs.put(bytes(1 << 20)))
    with run.journal_path.open("wb") as file:
        writer = journal.JournalWriter(file.write, run.header)
        writer.append((Chunk(), Recipe(None, (text,) * 4000)))
    journal.write_head(run.folder, writer.final_head(run.summary))
    return ("verify",)


def segment():
    with (put(Store(), []).folder / "journal").open("ab") as journal:
        journal.write(frames.encode_frame(bomb()))
    return ("verify",)


def through_a_tap(url):
    agent = f"""
import os, socket
link = socket.create_connection(("127.0.0.1", int(os.environ["API"].rpartition(":")[2])))
try:
    link.sendall(b"POST /1 HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\nContent-Length: {HUGE}\\r\\n\\r\\n")
    for _ in range({HUGE // MEGABYTE}):
        link.sendall(bytes({MEGABYTE}))
except OSError:
    raise SystemExit(1)
"""
    return "record", "--tap", f"API={url}", "--", sys.executable, "-c", agent


def _capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))


def limits(work, scale, rng):
    deep, just_over = (b"[" * levels + b"]" * levels for levels in (100_000, 513))
    with service() as url:
        cases = [
            ("--max-body", long_line),
            ("--max-body", gzipped_line),
            ("--max-body", encoded_reply),
            ("--max-body", blob),
            ("--max-body", block),
            ("--max-body", segment),
            ("--max-body", recipe),
            ("--max-body", lambda: through_a_tap(url)),
            ("--max-depth", lambda: nested(b'{"ok": %b}\n{"ok": 1}\n' % deep)),
            ("--max-depth", lambda: nested(b'{"ok": %b}' % just_over)),
            ("--max-depth", lambda: nested(b"interactions:\n- request: %b" % just_over)[:2]),
            ("--max-unpacked", archive),
        ]
        tally = Tally(f"input beyond a limit, in {MEMORY >> 20:,} MB and {SECONDS} s")
        for number, (flag, prepare) in enumerate(cases):
            (work / str(number)).mkdir()
            with chdir(work / str(number)), tally.trial(f"case {number}"):
                result = command(prepare(), first=_capped)
                assert result.code in (0, 1, 2), result
                assert flag in result.output, result
                assert "Traceback" not in result.output, result
                tally.outcomes["refused, naming the flag"] += 1
    yield tally
