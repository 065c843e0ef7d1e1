"""Verify a stillframe bundle with nothing but Python's standard library.

    python3 verify_bundle.py DIR [--expect ROOT] [--signer FILE] [--timestamp-cert FILE]

Exits 0 if the bundle verifies, 2 if it is refused, and 1 for any other failure. This is written
from bundle-format.md alone and shares no code with stillframe. Start at `verify`: the numbers in
the comments are those of that page's checks. A signature needs ssh-keygen, and --timestamp-cert
needs openssl.
"""

from __future__ import annotations

import argparse
import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

REFUSALS = ("link", "version", "path", "json")
MAX_LINE, MAX_DEPTH, MAX_PASSAGES = 256 << 20, 512, 262_144
DERIVED = (".gitattributes", "EVIDENCE.md", "MODELS.sha256", "claims.toml")
REPORT = "report.html"  # Optional. In version 1, only its sum is checked.
REPORT_PAGES = ("38ead30a10c914c7b08b26bf487d529b13dd43d7ccf5ed03dc3b79f114e1448f",)
REPORT_ENTRY = re.compile(
    rb'\{"type":"(?:output"|facts",(?:"time":[^,]*,)?'
    rb'"topic":"(?:attempt|origin|record|retest|secret fields|telemetry)")'
)
RUN_FILES = ("run.json", "events.jsonl", "entries.jsonl", "proofs.jsonl")
PARTS = "parts.jsonl"  # From version 2 on.
KINDS = ("snapshot", "prompt", "response", "effect", "check", "note", "entry")
CLASSES = (
    "BINARY|CARD|COOKIE|DERIVED|EMAIL|FIELD|HOME|HOST|ID|JWT|KEY|NAME|PASSWORD|PATTERN|PHONE"
    "|PRIVATEKEY|SECRET|SITE|BANK|PERSONAL|TAB"  # The last three are from version 2 on.
)
HOLE = re.compile(rf"⟦((?:{CLASSES})[1-9][0-9]{{0,8}})(?:\.[1-9][0-9]{{0,8}})?⟧")
PASSAGE = re.compile(r"(?:[^\n]*\n){16}|.+", re.DOTALL)
REFERENCE = re.compile("⟦=([1-9][0-9]{0,8})⟧")
PICTURE = r"pictures/[1-9][0-9]{0,8}\.(?:png|jpg|gif|webp)"
MARK = re.compile(rf"⟦({PICTURE})((?:#urlsafe)?)⟧\Z")
SIGNATURES = {
    ".png": b"\x89PNG\r\n\x1a\n",
    ".jpg": b"\xff\xd8\xff",
    ".gif": b"GIF8[79]a",
    ".webp": b"RIFF....WEBP",
}
COMMENT = b"Comment\0The striped parts were covered by the publisher."
STRIPES = (b"\xff\0\xff" * 4 + b"\0\0\0" * 4) * 5
# These two are by the version of the tree.
TOKEN = {
    1: re.compile(
        r"%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt]|[0-9A-Za-z\u00c0-\u1fff]+"
        r"|[*\u2022\u25cf]+|.",
        re.DOTALL,
    ),
    2: re.compile(
        r"(?:[0-9A-Za-z\u00c0-\u1fff+/]{512,}|[0-9A-Za-z\u00c0-\u1fff]+|[*\u2022\u25cf]+"
        r"|%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\[nrt]|[^\n]) ?|\n"
    ),
}
GAP = {1: HOLE, 2: re.compile(f"(?:{HOLE.pattern} ?)+")}
UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff`|<]"
)
IMPRINT = rb"\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01(?:\x05\x00)?\x04\x20"
ENCODER = json.JSONEncoder(ensure_ascii=False)
INTEGER, NULL = (int,), (type(None),)


class Failure(Exception):
    """The name of the check that failed, and why."""


def need(holds: object, name: str, why: str) -> None:
    if not holds:
        raise Failure(name, why)


def verify(folder: Path, expect: str | None, signer: Path | None, cert: Path | None) -> list[str]:
    """Make every check. Return what to print: the root, and what is and is not proved."""
    files = set(plain_files(folder))  # 1

    need("bundle.json" in files, "sums", "there is no bundle.json")  # 2
    written = read(folder / "bundle.json")
    bundle = parse(written)
    version = member(bundle, "version")
    known = member(bundle, "format") == "stillframe-bundle" and is_version(version)
    need(known, "version", "this is not a stillframe bundle of version 1 or 2")
    for seal in contents(member(bundle, "seals")) if version == 2 else ():
        for attempt in contents(seal):
            known = member(attempt, "run") is None or is_version(member(attempt, "tree"))
            need(known, "version", "a run's tree is not of version 1 or 2")
    recipes = member(bundle, "derived")
    for name, number in recipes.items() if isinstance(recipes, dict) else ():
        known = same(number, version) if name == REPORT else name in DERIVED and same(number, 1)
        known = known or (name == "EVIDENCE.md" and same(number, 2))
        need(known, "version", f"unknown recipe for {cell(name)}")

    need("SHA256SUMS" in files, "sums", "there is no SHA256SUMS")  # 3
    sums = read(folder / "SHA256SUMS")
    need(not re.search(rb"(?m) \*?/|[ */]\.\.(/|\r?$)", sums), "path", "a name leaves the folder")

    listed = sorted(files - {"SHA256SUMS", "SHA256SUMS.sig"})  # 4
    actual = "".join(f"{sha256(folder / name)}  {name}\n" for name in listed)
    need(b"\r\n" not in sums + written, "sums", "a checkout has turned LF into CRLF")
    need(sums == utf8(actual), "sums", "a file is changed, missing or not in SHA256SUMS")

    need(written == spell(bundle, b"\n") + b"\n", "form", "bundle.json is spelled another way")  # 5
    trees = check_form(bundle)
    names = RUN_FILES if version == 1 else (*RUN_FILES, PARTS)
    called_for = {f"runs/{number}/{name}" for number in trees for name in names}
    called_for |= {"bundle.json", *recipes, *timestamps(bundle)}
    pictures = bundle.get("pictures", {})
    called_for |= {*pictures, *(f"runs/{path.split('/')[1]}/pictures.jsonl" for path in pictures)}
    need(called_for == set(listed), "sums", "these are not the files called for")  # The rest of 4.

    labels: Counter[str] = Counter()
    runs = {  # 6, 7, 8
        number: Run(folder / "runs" / str(number), names, tree, bundle["slice"], labels)
        for number, tree in trees.items()
    }

    proved = {f"runs/{n}/{name}": it for n in runs for name, it in runs[n].covered.items()}  # 17
    need(same(pictures, proved), "picture", "`pictures` does not list the pictures and covers")

    seals = [H("Z", *(attempt_hash(each, runs) for each in seal)) for seal in bundle["seals"]]  # 9
    root = (seals[0] if len(seals) == 1 else H("B", *seals)).hex()
    need(root == bundle["root"], "root", "the content does not lead to the stated root")

    hashes = [run_hash(each, runs) for seal in bundle["seals"] for each in seal if each]  # 10
    distinct = len(set(seals)) == len(seals) and len(set(hashes)) == len(hashes)
    need(distinct, "repeated", "a seal or an attempt is listed more than once")

    need(same(bundle["hidden"], labels), "labels", "`hidden` does not count the holes")  # 11
    classes: dict[str, list[int]] = {}
    for label, holes in labels.items():
        name = label.rstrip("0123456789")
        is_known = bundle["version"] > 1 or name not in ("BANK", "PERSONAL", "TAB")
        need(is_known, "labels", f"a bundle of version 1 has no class {name}")
        classes.setdefault(name, []).append(holes)
        in_turn = label == f"{name}{len(classes[name])}" or (pictures and name == "BINARY")
        need(in_turn, "labels", f"{label} is out of turn")
    numbers = {int(label[6:]) for label in labels if label.startswith("BINARY")}
    numbers |= {int(Path(path).stem) for path in pictures}
    need(max(numbers, default=0) == len(numbers), "labels", "a number of BINARY is left out")

    for name, text in derive(bundle, runs, classes).items():  # 12
        need(read(folder / name) == utf8(text), "derived", f"{name} is not what its recipe gives")
    follows = recipes.get(REPORT) != 2 or report_follows(folder, runs)
    need(follows, "derived", f"{REPORT} does not hold the records")

    need(expect is None or expect.strip().lower() == root, "expect", f"the root is {root}")  # 13

    if "SHA256SUMS.sig" in files:  # 14
        command = ["ssh-keygen", "-Y", "check-novalidate", "-n", "stillframe", "-s"]
        signature = folder.absolute() / "SHA256SUMS.sig"
        armour = rb"-----BEGIN SSH SIGNATURE-----\n[A-Za-z0-9+/=\n]+-----END SSH SIGNATURE-----\n"
        need(re.fullmatch(armour, read(signature)), "signature", "more than a signature is there")
        checked = subprocess.run([*command, signature], input=sums, capture_output=True)
        need(checked.returncode == 0, "signature", "ssh-keygen does not accept the signature")
    is_signed = "SHA256SUMS.sig" in files
    need(not signer or (is_signed and accepts(signer, folder)), "signature", "not by that signer")

    for attempt in (each for seal in bundle["seals"] for each in seal if each):  # 15
        outcome = attempt["outcome"]
        need(outcome["passed"] is verdict(outcome), "outcome", "`passed` contradicts the outcome")
        failed = "run" in attempt and runs[attempt["run"]].has_failed_check
        need(not (outcome["passed"] and failed), "outcome", "a run passed with a failed check")

    times = {}  # 16
    for name, listed in timestamps(bundle).items():
        attempts = bundle["seals"][listed["seal"] - 1][: listed["attempts"]]
        digest = H("Z", *(attempt_hash(each, runs) for each in attempts))
        is_small = (folder / name).stat().st_size <= 65_536
        is_named = is_small and re.search(IMPRINT + re.escape(digest), read(folder / name))
        need(is_named and listed["root"] == digest.hex(), "timestamp", f"{name} has another root")
        times[name] = cert and checked_time(folder.absolute() / name, digest, cert)
    covered = [
        (it["seal"], it["attempts"]) for name, it in timestamps(bundle).items() if times[name]
    ]
    for number, seal in enumerate(bundle["seals"] if cert else (), 1):
        why = f"no timestamp of all of seal {number} checks against that certificate"
        need((number, len(seal)) in covered, "timestamp", why)

    said = [f"ok: {root}"]
    for name, listed in timestamps(bundle).items():
        if times[name]:
            said.append(f"{name}: the root {listed['root']} existed by {times[name]}.")
    return said + [
        f"Not checked: {what}. {why}"
        for what, why in unchecked(folder, bundle, times, expect, signer)
    ]


def unchecked(
    folder: Path, bundle: Any, times: dict[str, Any], expect: str | None, signer: Path | None
) -> Iterator[tuple[str, str]]:
    """What a bundle that verifies still does not prove, and why."""
    if expect is None:
        yield "root", "With no --expect, this shows only that the bundle is consistent."
    if bundle["hidden"]:
        yield "labels", "They are the publisher's word. One label may hide different values."
    if bundle["derived"].get(REPORT) == 2 and report_page(folder)[0] not in REPORT_PAGES:
        yield REPORT, "Its page is not one that this verifier knows, so it could show anything."
    if bundle["derived"].get(REPORT) == 1:
        yield (
            REPORT,
            f"{REPORT} is checked against SHA256SUMS only: the root does not vouch for it.",
        )
    if (folder / "SHA256SUMS.sig").exists() and not signer:
        yield "SHA256SUMS.sig", "Anyone can sign. Give --signer to check whose key it is."
    for name in (name for name, time in times.items() if not time):
        yield name, "Anyone can make a timestamp. Give --timestamp-cert for its authority."
    if os.path.lexists(folder / ".git"):
        yield ".git", "Nothing in it was read."
    for parent, folders, files in os.walk(folder):
        name = Path(parent).relative_to(folder).as_posix()
        if not folders and not files:
            yield UNSAFE.sub("?", name) + "/", "No checksum covers an empty folder."
        folders[:] = sorted(it for it in folders if (name, it) != (".", ".git"))


def verdict(outcome: Any) -> bool | None:
    if outcome["ending"] == "killed":
        return False
    if outcome["ending"] != "exited" or (outcome["exit_code"] is None and not outcome["checks"]):
        return None
    return not outcome["exit_code"] and all(check["ok"] for check in outcome["checks"])


def accepts(signer: Path, folder: Path) -> bool:
    """Whether ssh-keygen accepts the signature under a line of public keys or allowed signers."""
    with tempfile.TemporaryDirectory() as work:
        allowed = Path(work, "allowed")
        files = ["-f", str(allowed), "-s", str(folder.absolute() / "SHA256SUMS.sig")]
        for line in map(str.strip, signer.read_text("utf-8-sig", "replace").split("\n")):
            is_bare_key = re.match(r"(ssh|ecdsa|sk)-\S+\s+AAAA", line)
            allowed.write_bytes(utf8(f"* {line}\n" if is_bare_key else f"{line}\n"))
            for principal in output("ssh-keygen", "-Y", "find-principals", *files).splitlines():
                command = ["ssh-keygen", "-Y", "verify", "-n", "stillframe", "-I", principal]
                if output(*command, *files, stdin=read(folder / "SHA256SUMS")):
                    return True
    return False


def timestamps(bundle: Any) -> dict[str, Any]:
    return {f"timestamps/{n}.tsr": it for n, it in enumerate(bundle.get("timestamps", ()), 1)}


def checked_time(token: Path, digest: bytes, cert: Path) -> str | None:
    """The token's time, if openssl finds a chain that was valid then, up to the certificate."""
    data = token.read_bytes()
    # openssl ignores whatever follows the reply, whose length is in its first four bytes.
    if data[:4] != b"\x30\x82" + max(len(data) - 4, 0).to_bytes(2, "big"):
        return None
    text = output("openssl", "ts", "-reply", "-text", "-in", str(token))
    # The reply's status is not signed, and could hold such a line too. So there must be one.
    stated = re.findall(r"(?m)^Time stamp: (\w+ +\d+ [\d:]+)\S* (\d+) GMT$", text)
    if len(stated) != 1:
        return None
    time = datetime.strptime(" ".join(stated[0]) + " +0000", "%b %d %H:%M:%S %Y %z")
    command = ["openssl", "ts", "-verify", "-in", str(token), "-digest", digest.hex()]
    is_valid = output(*command, "-CAfile", str(cert), "-attime", str(int(time.timestamp())))
    return f"{time:%Y-%m-%dT%H:%M:%SZ}" if is_valid else None


def output(*command: str, stdin: bytes = b"") -> str:
    """What a program prints, or nothing if it fails."""
    done = subprocess.run(command, input=stdin, capture_output=True)
    return "" if done.returncode else done.stdout.decode(errors="replace")


def is_version(value: Any) -> bool:
    return same(value, 1) or same(value, 2)


def check_form(bundle: Any) -> dict[int, int]:
    """Check the form of bundle.json. Return the version of each published run's tree."""
    text, array, mapping = (str,), (list,), (dict,)
    top = {"format": text, "version": INTEGER, "root": text, "slice": mapping, "seals": array}
    optional = {"timestamps": array} if bundle["version"] == 2 and "timestamps" in bundle else {}
    optional |= {"pictures": mapping} if "pictures" in bundle else {}
    shape(bundle, **top, hidden=mapping, derived=mapping, **optional)
    need(set(bundle["derived"]) >= set(DERIVED), "form", "`derived` lacks a file")
    need(re.fullmatch("[0-9a-f]{64}", bundle["root"]), "form", "the root is not 64 hex digits")
    steps, ms, kinds = shape(bundle["slice"], steps=array, ms=array, kinds=array)
    bounds = len(steps) == len(ms) == 2 and all(type(b) in INTEGER + NULL for b in steps + ms)
    need(
        bounds and kinds == [kind for kind in KINDS if kind in kinds],
        "form",
        "the slice is malformed",
    )
    need(all(type(s) is list and s for s in bundle["seals"]), "form", "a seal has no attempts")
    need(bundle.get("timestamps") != [], "form", "`timestamps` is empty")
    lengths = dict(enumerate(map(len, bundle["seals"]), 1))
    for listed in timestamps(bundle).values():
        seal, attempts, _ = shape(listed, seal=INTEGER, attempts=INTEGER, root=text)
        need(0 < attempts <= lengths.get(seal, 0), "form", "a timestamp has no such attempts")
    numbers, trees = [], {}
    for attempt in (each for seal in bundle["seals"] for each in seal if each is not None):
        if member(attempt, "run") is None:
            outcome, _ = shape(attempt, outcome=mapping, hash=text)
        else:
            more = {"tree": INTEGER} if bundle["version"] == 2 else {}
            outcome, number, *_ = shape(attempt, outcome=mapping, run=INTEGER, **more)
            numbers.append(number)
            trees[number] = attempt.get("tree", 1)
        counts = dict.fromkeys(["exit_code", "steps"], INTEGER + NULL)
        shape(outcome, passed=(bool, *NULL), ending=text, **counts, checks=array)
        for check in outcome["checks"]:
            shape(check, ok=(bool,), by=text)
    counted = numbers and numbers == list(range(1, len(numbers) + 1))
    need(counted, "form", "the runs do not count 1, 2, 3")
    need(bundle.get("pictures") != {}, "form", "`pictures` is empty")
    for path, covered in bundle.get("pictures", {}).items():
        run = re.fullmatch(f"runs/([1-9][0-9]{{0,8}})/{PICTURE}", path)
        fits = run and trees.get(int(run[1])) == 2 and type(covered) is int
        need(fits, "form", "`pictures` is malformed")
    return trees


class Part(NamedTuple):
    hash: bytes
    is_object: bool
    labels: Counter[str]
    size: int


class Run:
    """One published run, read row by row: its `hash`, its `record` and its number of `events`."""

    def __init__(
        self, folder: Path, names: tuple[str, ...], tree: int, bounds: Any, labels: Counter[str]
    ) -> None:
        self.tree, self.bounds, self.labels = tree, bounds, labels
        self.lines = {name: lines(folder / name) for name in names}
        self.parts: list[Part] = []
        self.referred: set[int] = set()
        self.passages: dict[bytes, bytes] = {}
        self.texts: deque[Any] = deque()
        self.record: Any = None
        self.events = 0
        self.has_failed_check = False
        self.pictures, self.covered = read_pictures(folder)  # 17
        self.marked: set[str] = set()
        digest = hashlib.sha256(b"C")
        for number, line in enumerate(self.lines["proofs.jsonl"], 1):
            try:
                digest.update(self.row(exactly(line), first=number == 1))
            except Failure as failure:
                name, why = failure.args
                raise Failure(name, f"run {folder.name}, row {number}: {why}") from None
        self.hash = digest.digest()
        need(self.record is not None, "form", f"run {folder.name} has no rows")
        for name, rest in self.lines.items():
            need(not next(rest, None), "form", f"runs/{folder.name}/{name} has a line left over")
        need(self.marked == set(self.pictures), "picture", "no record has a picture's mark")

    def row(self, row: Any, first: bool) -> bytes:
        shown = member(row, "proof") is not None
        rest = {"proof": (str, list), "texts": (list,)} if shown else {"hash": (str,)}
        if shown and not first and PARTS in self.lines and "parts" in row:
            rest["parts"] = (list,)
            pairs = [type(pair) is list and len(pair) == 2 for pair in contents(row["parts"])]
            need(pairs and all(pairs), "form", "`parts` is not a list of pairs")
        skeleton = shape(row, kind=(str,), step=INTEGER, status=(str,), ms=INTEGER + NULL, **rest)
        kind, step, status, ms = skeleton[:4]
        need(kind in ("run", *KINDS), "form", "the row's kind is unknown")
        need(first == (kind == "run"), "form", "the first row, and no other, has kind `run`")

        self.has_failed_check |= (kind, status) == ("check", "failed")

        bounded = within(step, *self.bounds["steps"]) and within(ms, *self.bounds["ms"])  # 6
        inside = first or (bounded and kind in self.bounds["kinds"])
        need(shown == inside, "slice", "the row is not in or out as the slice says")
        if not shown:
            return H("R", spell(skeleton[:4]), decode(row["hash"], 32))

        if len(self.passages) > MAX_PASSAGES:
            self.passages.clear()
        for proof, texts in row.get("parts", ()):
            self.parts.append(self.part(proof, texts))

        name = {"run": "run.json", "entry": "entries.jsonl"}.get(kind, "events.jsonl")
        line = next(self.lines[name], b"")
        need(line, "form", f"{name} has too few lines")
        record = exactly(line)
        need(type(record) is dict, "form", "a record is not an object")
        if first:
            self.record = record
        if name == "events.jsonl":  # 7
            self.events += 1
            stated = [record.get("kind"), record.get("step"), status_of(record)]
            need(same(stated, [kind, step, status]), "skeleton", "the event disagrees with its row")

        digest = self.proved(record, row["proof"], row["texts"])  # 8
        need(len(self.referred) == len(self.parts), "form", "nothing refers to a part")
        self.labels.update(self.measure(line)[0])
        return H("R", spell(skeleton[:4]), digest)

    def part(self, proof: Any, texts: Any) -> Part:
        line = next(self.lines[PARTS], b"")
        need(line, "form", f"{PARTS} has too few lines")
        value = exactly(line)
        is_object = type(value) is dict and bool(value) and proof is not None
        is_text = type(value) is str and len(value) >= 1024 and proof is None
        need((is_object or is_text) and type(texts) is list, "form", "a part is malformed")
        digest = self.proved(value, proof, texts)
        inner = [self.parts[int(number) - 1] for number in REFERENCE.findall(line.decode())]
        need(not any(part.is_object for part in inner), "form", "a part refers to an object")
        return Part(digest, is_object, *self.measure(line))

    def proved(self, value: Any, proof: Any, texts: list[Any]) -> bytes:
        """The hash of a line's value. Only a text that is a part has no proof of its own."""
        self.texts.extend(texts)
        self.quoted = quoted(value)
        digest = self.text(value) if proof is None else self.value(value, proof)
        need(not self.texts, "form", "a text proof is left over")
        return digest

    def measure(self, line: bytes) -> tuple[Counter[str], int]:
        """The holes and the size of a line, with each part in the place of its references."""
        labels: Counter[str] = Counter()
        size = len(line)
        for label, number in re.findall(f"{HOLE.pattern}|{REFERENCE.pattern}", line.decode()):
            labels.update([label] if label else self.parts[int(number) - 1].labels)
            size += 0 if label else self.parts[int(number) - 1].size
        need(size <= MAX_LINE, "json", "a line has more than 256 MB, with its parts")
        return labels, size

    def value(self, value: Any, proof: Any) -> bytes:
        if isinstance(value, str):
            if HOLE.fullmatch(value) and is_hash(proof):
                return decode(proof, 32)
            if reference := REFERENCE.fullmatch(value):
                number = int(reference[1])
                need(number <= len(self.parts), "form", "a reference comes before its part")
                self.referred.add(number)
                return H("S", decode(proof, 16), self.parts[number - 1].hash)
            return H("S", decode(proof, 16), self.text(value))
        if id(value) not in self.quoted:
            return H("V", decode(proof, 16), spell(value))
        if isinstance(value, list):
            letter, keys, items = "A", [], iter(value)
        else:
            letter, keys, items = "O", [self.text(key) for key in value], iter(value.values())
        hashes = children(len(value), proof, lambda proof: self.value(next(items), proof))
        return H(letter, count(len(value)), *keys, hashes)

    def text(self, string: str) -> bytes:
        hashes = []
        for passage in PASSAGE.findall(string):
            key = hashlib.sha256(utf8(passage)).digest()  # So that the table stays small.
            if key not in self.passages:
                need(self.texts, "form", "there are too few text proofs")
                last = []
                if mark := MARK.search(passage):
                    need(mark[1] in self.pictures, "form", "a picture has no proof")
                    self.marked.add(mark[1])
                    passage = passage[: mark.start()]
                    last = [f"⟦{self.pictures[mark[1]].hex()}{mark[2]}⟧"]
                self.passages[key] = passage_hash(passage, last, self.texts.popleft(), self.tree)
            hashes.append(self.passages[key])
        return H("T", *hashes)


def within(number: Any, low: Any, high: Any) -> bool:
    if number is None:
        return low is None and high is None
    return (low is None or low <= number) and (high is None or number <= high)


def status_of(event: dict[str, Any]) -> str | None:
    if event.get("kind") == "check":
        return {b"true": "ok", b"false": "failed"}.get(spell(event.get("ok")))
    return "ok" if event.get("error") is None else "error"


# Hashes


def passage_hash(passage: str, last: list[str], proof: Any, tree: int) -> bytes:
    """`last` has the token of the picture whose mark was taken off the passage, if any."""
    if GAP[tree].fullmatch(passage) and not last:
        return decode(proof, 32)
    items: deque[str | None] = deque()  # None stands for a gap.
    parts = GAP[tree].split(passage)[::2]
    for part in parts:
        need(not re.search("⟦(?!⟧)", part), "form", "a hole is malformed")
        items.extend([*TOKEN[tree].findall(part.replace("⟦⟧", "⟦")), None])
    items.pop()
    items.extend(last)
    if len(parts) == 1:
        n, proof = len(items), decode(proof, 16)
    else:
        need(type(proof) is list and len(proof) == 2, "form", "a text with holes needs [n, LIST]")
        n, proof = proof
        need(type(n) is int and 0 < n < 2**32, "form", "a count of tokens is out of range")
    in_hole = False

    def token(proof: Any) -> bytes:
        nonlocal in_hole
        if is_hash(proof):
            need(in_hole or (items and items.popleft() is None), "form", "a hash has no hole")
            in_hole = True
            return decode(proof, 32)
        in_hole = False
        item = items.popleft() if items else None
        if item is None:
            raise Failure("form", "a seed has no token")
        return H("W", decode(proof, 16), utf8(item))

    hashes = children(n, proof, token, hidden_group=lambda proof, _: token(proof))
    need(not items, "form", "a token or hole is left over")
    return H("P", count(n), hashes)


def children(
    n: int,
    proof: Any,
    item: Callable[[Any], bytes],
    hidden_group: Callable[[Any, int], bytes] | None = None,
) -> bytes:
    """The joined hashes of a sequence's children. `item` hashes the next item under its proof.

    Where a group may have a HASH, `hidden_group` is given that and the group's size.
    """
    width = 1
    while 16 * width < n:
        width *= 16
    sizes = [min(width, n - start) for start in range(0, n, width)]
    if not isinstance(proof, list):
        stream = hashlib.shake_256(decode(proof, 16)).digest(16 * len(sizes))
        proof = [stream[start : start + 16] for start in range(0, len(stream), 16)]
    need(len(proof) == len(sizes), "form", "a list of proofs has the wrong length")
    hashes = b""
    for size, child in zip(sizes, proof, strict=True):
        if width == 1:
            hashes += item(child)
        elif hidden_group and is_hash(child):
            hashes += hidden_group(child, size)
        else:
            hashes += H("G", children(size, child, item, hidden_group))
    return hashes


def attempt_hash(attempt: Any, runs: dict[int, Run]) -> bytes:
    if attempt is None:
        return H("X")
    return H("U", run_hash(attempt, runs), spell(attempt["outcome"]))


def run_hash(attempt: Any, runs: dict[int, Run]) -> bytes:
    return runs[attempt["run"]].hash if "run" in attempt else decode(attempt["hash"], 32)


def H(letter: str, *parts: bytes) -> bytes:
    return hashlib.sha256(letter.encode() + b"".join(parts)).digest()


def count(n: int) -> bytes:
    return n.to_bytes(8, "big")


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def is_hash(proof: Any) -> bool:
    return isinstance(proof, str) and len(proof) == 44


def decode(proof: Any, size: int) -> bytes:
    """The bytes of a SEED (16) or a HASH (32). A seed that `children` derived is bytes already."""
    if isinstance(proof, str) and re.fullmatch("[A-Za-z0-9+/]{22}(=|[A-Za-z0-9+/]{21})=", proof):
        raw = base64.b64decode(proof)
        proof = raw if base64.b64encode(raw).decode() == proof else None
    need(isinstance(proof, bytes) and len(proof) == size, "form", "a seed or hash is malformed")
    return bytes(proof)


# Pictures


def read_pictures(folder: Path) -> tuple[dict[str, bytes], dict[str, int]]:
    """The hash of each picture of a run, and its number of covered tiles, by its name."""
    hashes, covered = {}, {}
    path = folder / "pictures.jsonl"
    for line in map(exactly, lines(path) if path.exists() else ()):
        try:
            name, file, pixels = shape(line, name=(str,), file=(str,), pixels=(str, list))
            is_new = re.fullmatch(PICTURE, name) and name not in hashes
            need(is_new and (folder / name).is_file(), "picture", "a proof has no new file")
            data = read(folder / name)
            need(re.match(b"(?s)" + SIGNATURES[Path(name).suffix], data), "picture", "wrong suffix")
            if is_hash(file):
                digest, covered[name] = pixels_hash(data, pixels)
                hashes[name] = H("I", decode(file, 32), digest)
            else:
                hashes[name] = H("I", H("F", decode(file, 16), data), decode(pixels, 32))
                covered[name] = 0
        except Failure as failure:
            check, why = failure.args
            where = f"run {folder.name}, picture {len(hashes) + 1}"
            raise Failure("picture" if check == "form" else check, f"{where}: {why}") from None
    return hashes, covered


def pixels_hash(png: bytes, proof: Any) -> tuple[bytes, int]:
    """The hash of a picture's pixels, and its number of covered tiles."""
    width, rows, has_comment = read_png(png)
    corners = [(x, y) for x in range(0, width, 32) for y in range(0, len(rows), 4)]
    position = covered = 0

    def tile(proof: Any, size: int = 1) -> bytes:
        nonlocal position, covered
        position += size
        for x, top in corners[position - size : position]:
            strips = [row[3 * x : 3 * x + 96] for row in rows[top : top + 4]]
            if not is_hash(proof):
                return H("L", decode(proof, 16), *strips)
            striped = [STRIPES.startswith(it, y % 8 * 3) for y, it in enumerate(strips, top)]
            need(all(striped), "picture", "a covered tile has more than stripes in it")
        covered += size
        return decode(proof, 32)

    hashes = children(len(corners), proof, tile, hidden_group=tile)
    need(has_comment == bool(covered), "picture", "the comment on covers is missing or untrue")
    return H("M", count(width), count(len(rows)), hashes), covered


def read_png(png: bytes) -> tuple[int, list[bytes], bool]:
    """The width and the rows of a plain PNG, and whether it has the comment on covers."""

    def chunk(name: bytes, data: bytes) -> bytes:
        return (
            len(data).to_bytes(4, "big") + name + data + zlib.crc32(name + data).to_bytes(4, "big")
        )

    width, height = int.from_bytes(png[16:20], "big"), int.from_bytes(png[20:24], "big")
    is_small = 0 < width * height <= 2**25 and max(width, height) <= 2**15
    need(is_small, "picture", "the picture is too large")
    start = SIGNATURES[".png"] + chunk(b"IHDR", png[16:24] + b"\x08\x02\0\0\0")
    has_comment = png.startswith(start + chunk(b"tEXt", COMMENT))
    start += chunk(b"tEXt", COMMENT) if has_comment else b""
    stream = png[len(start) + 8 : -16]
    need(png == start + chunk(b"IDAT", stream) + chunk(b"IEND", b""), "picture", "not a plain PNG")
    stride, inflater = 3 * width + 1, zlib.decompressobj()
    try:
        data = inflater.decompress(stream, stride * height + 1)
    except zlib.error:
        data = b""
    is_whole = inflater.eof and not inflater.unused_data and len(data) == stride * height
    need(is_whole and not any(data[::stride]), "picture", "the data is not just unfiltered rows")
    return width, [data[at + 1 : at + stride] for at in range(0, len(data), stride)], has_comment


# Files and JSON


def plain_files(folder: Path) -> Iterator[str]:
    waiting = [path for path in folder.iterdir() if path.name != ".git"]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(folder).as_posix()
        plain = not path.is_symlink() and (path.is_dir() or path.is_file())
        need(plain, "link", f"{cell(name)} is neither a folder nor a plain file")
        if path.is_dir():
            waiting += path.iterdir()
        else:
            yield name


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def read(path: Path) -> bytes:
    need(path.stat().st_size <= MAX_LINE, "json", f"{path.name} has more than 256 MB")
    return path.read_bytes()


def lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        for line in iter(partial(file.readline, MAX_LINE + 1), b""):
            need(len(line.rstrip(b"\n")) <= MAX_LINE, "json", "a line has more than 256 MB")
            yield line


def parse(written: bytes) -> Any:
    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        need(len(dict(pairs)) == len(pairs), "json", "a key is repeated")
        return dict(pairs)

    try:
        value = json.loads(written.decode(), object_pairs_hook=members)
    except (ValueError, RecursionError) as error:
        raise Failure("json", f"JSON does not parse: {error}") from None
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [item for parent in level for item in contents(parent)]
        if not level:
            break
    need(not any(isinstance(item, (list, dict)) for item in level), "json", "JSON nests too deep")
    return value


def exactly(line: bytes) -> Any:
    """The value of a line, which must have the one spelling."""
    value = parse(line)
    need(not line.endswith(b"\r\n"), "sums", "a checkout has turned LF into CRLF")
    need(line == spell(value) + b"\n", "form", "a line is spelled another way")
    return value


def spell(value: Any, margin: bytes = b"") -> bytes:
    """The page's `json(v)`. With an LF as the margin, it is indented like bundle.json."""
    if not contents(value):
        return ENCODER.encode(value).encode(errors="backslashreplace")
    inner, colon = (margin + b" ", b": ") if margin else (b"", b":")
    if isinstance(value, list):
        frame, parts = b"[%b]", [spell(item, inner) for item in value]
    else:
        frame, parts = b"{%b}", [spell(k) + colon + spell(v, inner) for k, v in value.items()]
    return frame % (inner + (b"," + inner).join(parts) + margin)


def quoted(value: Any) -> set[int]:
    """The ids of the arrays and objects in a value that are not atoms, found in one pass."""
    found = set()

    def visit(value: Any) -> bool:
        below = [visit(item) for item in contents(value)]
        if any(below) or (below and isinstance(value, dict)):
            found.add(id(value))
        return isinstance(value, str) or id(value) in found

    visit(value)
    return found


def contents(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def same(one: Any, other: Any) -> bool:
    """Unlike ==, this minds the order of keys, and tells 1 from 1.0 and true."""
    return spell(one) == spell(other)


def member(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def shape(value: Any, **types: tuple[type, ...]) -> list[Any]:
    """The values of an object that must have just these keys, in order, with these types."""
    fits = isinstance(value, dict) and list(value) == list(types)
    fits = fits and all(type(value[key]) in types[key] for key in types)
    need(fits, "form", f"the object of {', '.join(types)} is malformed")
    return list(value.values())


# Derived files


def derive(bundle: Any, runs: dict[int, Run], classes: dict[str, list[int]]) -> dict[str, str]:
    results, checks, provenance = [], [], []
    models: set[str] = set()
    for seal_number, seal in enumerate(bundle["seals"], 1):
        for number, attempt in enumerate(seal, 1):
            run, outcome = member(attempt, "run"), member(attempt, "outcome")
            figures = [member(outcome or {"ending": "removed"}, key) for key in RESULTS.split()]
            results.append([seal_number, number, run, *figures])
            if run is None:
                continue
            record = runs[run].record
            names = iter(record["checks"] if type(record.get("checks")) is list else [])
            checks += [[run, next(names, None), c["ok"], c["by"]] for c in outcome["checks"]]
            if type(record.get("seconds")) is float:
                record = {**record, "seconds": round(record["seconds"], 3)}
            provenance.append([run, *(member(record, path) for path in PROVENANCE.split())])
            models.update(model_lines(member(record, "provenance.services")))
    attempts = [attempt for seal in bundle["seals"] for attempt in seal]
    published = [attempt for attempt in attempts if member(attempt, "run")]
    values = {
        "root": bundle["root"],
        "attempts": len(results),
        "attempts_outcomes": outcomes(attempts),
        "runs": len(runs),
        "runs_outcomes": outcomes(published),
        "runs_passed": sum(each["outcome"]["passed"] is True for each in published),
        "runs_failed": sum(each["outcome"]["passed"] is False for each in published),
        "events": sum(run.events for run in runs.values()),
        "steps": span(*bundle["slice"]["steps"]),
        "ms": span(*bundle["slice"]["ms"]),
        "kinds": ", ".join(map(cell, bundle["slice"]["kinds"])) or "none",
        "holes": sum(bundle["hidden"].values()),
        "results": table(results),
        "checks": table(checks),
        "provenance": table(provenance),
        "hidden": table([[name, len(n), sum(n)] for name, n in sorted(classes.items())]),
        "pictures": len(bundle.get("pictures", {})),
        "covered_pictures": sum(map(bool, bundle.get("pictures", {}).values())),
        "timestamp_count": len(timestamps(bundle)),
        "timestamps": table([[name, *it.values()] for name, it in timestamps(bundle).items()]),
    }
    evidence = EVIDENCE + EVIDENCE_2 if bundle["derived"]["EVIDENCE.md"] == 2 else EVIDENCE
    return {
        ".gitattributes": "* -text\n",
        "MODELS.sha256": "".join(sorted(models)),
        "claims.toml": CLAIMS.format(**values),
        "EVIDENCE.md": evidence.format(**values),
    }


def report_follows(folder: Path, runs: dict[int, Run]) -> bool:
    with (folder / REPORT).open("rb") as file:
        file.seek(report_page(folder)[1])
        pieces = report_blocks(folder, runs)
        return all(file.read(len(piece)) == piece for piece in pieces) and not file.read(1)


def report_page(folder: Path) -> tuple[str, int]:
    """The hash and the size of the lines before the first block."""
    digest, size = hashlib.sha256(), 0
    for line in lines(folder / REPORT):
        if line.startswith(b'<script type="text/plain" data-file="index">'):
            break
        digest.update(line)
        size += len(line)
    return digest.hexdigest(), size


def report_blocks(folder: Path, runs: dict[int, Run]) -> Iterator[bytes]:
    def block(name: str, pieces: Iterable[bytes]) -> Iterator[bytes]:
        yield utf8(f'<script type="text/plain" data-file="{name}">')
        yield from (piece.replace(b"<", rb"\u003c") for piece in pieces)
        yield b"</script>\n"

    paths = {f"runs/{number}/": run for number, run in runs.items()}
    yield from block("index", lines(folder / "bundle.json"))
    for at in paths:
        yield from block(at + "run.json", lines(folder / at / "run.json"))
    for at in paths:
        entries = filter(REPORT_ENTRY.match, lines(folder / at / "entries.jsonl"))
        yield from block(at + "entries.jsonl", entries)
        yield from block(at + "events.jsonl", lines(folder / at / "events.jsonl"))
    for at, run in paths.items():
        for part, picture in zip_longest(lines(folder / at / PARTS), run.covered):
            if part:
                yield from block(at + PARTS, [part])
            if picture:
                yield from block(at + picture, [base64.b64encode(read(folder / at / picture))])


def outcomes(attempts: list[Any]) -> str:
    words = {True: "passed", False: "failed", None: "with no outcome"}
    counts = Counter(words[each["outcome"]["passed"]] if each else "removed" for each in attempts)
    return ", ".join(f"{counts[it]} {it}" for it in [*words.values(), "removed"] if counts[it])


def span(low: int | None, high: int | None) -> str:
    if low is None:
        return "all" if high is None else f"up to {high}"
    return f"from {low}" if high is None else f"from {low} to {high}"


def model_lines(services: Any) -> Iterator[str]:
    for service in services.values() if isinstance(services, dict) else ():
        digest, file = member(service, "model_sha256"), member(service, "model_file")
        if isinstance(digest, str) and re.fullmatch("[0-9a-f]{64}", digest):
            name = re.split("[^A-Za-z0-9._+-]", file)[-1] if isinstance(file, str) else ""
            yield f"{digest}  {name or 'model'}\n"


def cell(value: Any) -> str:
    if value in (None, "", []):
        return "-"
    text = value if isinstance(value, str) else spell(value).decode()
    return "`" + UNSAFE.sub("?", text[:200] + "…" * (len(text) > 200)) + "`"


def table(rows: list[list[Any]]) -> str:
    return "".join(f"| {' | '.join(map(cell, row))} |\n" for row in rows)


RESULTS = "passed ending exit_code steps"
PROVENANCE = """header.name header.series header.origin model seconds header.command
    provenance.platform provenance.cpu provenance.git_commit"""
CLAIMS = """\
# What this bundle supports. Check it with `stillframe audit`.

[[claim]]
text = "Published runs"
query = "select count(*) from runs"
equals = {runs}

[[claim]]
text = "Published runs that passed"
query = "select count(*) from runs where passed"
equals = {runs_passed}

[[claim]]
text = "Published runs that failed"
query = "select count(*) from runs where not passed"
equals = {runs_failed}

[[claim]]
text = "Published events"
query = "select count(*) from events"
equals = {events}
"""
EVIDENCE = """\
# Evidence

Root: `{root}`

- Attempts sealed: {attempts} ({attempts_outcomes}).
- Published here: {runs} ({runs_outcomes}).

## Results

Run N is in the folder `runs/N`. An attempt with no run is left out, apart from its outcome. A run
passes if it ends with no error and all its checks hold. It has no outcome if it does not tell, as
with a retest, which only puts recorded prompts to a model.

| seal | attempt | run | passed | ending | exit code | steps |
|---|---|---|---|---|---|---|
{results}
A check by `agent` is the agent's own word. One by `output` is a pattern sought in what the agent
printed, and one by `script` was made by other code.

| run | check | holds | by |
|---|---|---|---|
{checks}
## Provenance

A run's origin is the stillframe command that stored it: `import` means that another tool wrote the
log. Each run's `run.json` has more, and `MODELS.sha256` has the model files' hashes, where known.

| run | name | series | origin | model | seconds | command | platform | CPU | commit |
|---|---|---|---|---|---|---|---|---|---|
{provenance}
## Slice

- Steps: {steps}.
- Milliseconds into each run: {ms}.
- Kinds: {kinds}. The kind `entry` is the traffic and output.
- Events shown: {events}.

## Hidden

Holes: {holes}. Each shows a label, made of the rule that hid it and a number. Labels are the
publisher's word.

| rule | labels | holes |
|---|---|---|
{hidden}
## How to check

    stillframe verify . --expect ROOT

Take ROOT from where the author announced it, not from this file. If that passes, every word shown
was sealed under that root, in its place, and no sealed attempt or outcome is missing. It does not
show that the runs happened, what the holes hold, or that no other series was thrown away.
"""
EVIDENCE_2 = """\

## Reading the files

A run's `events.jsonl` has its steps, and `entries.jsonl` its traffic, as one JSON record a line.

- `⟦EMAIL1⟧` is a hole. It can stand for words of a text, or for a whole value: a number, a message,
  or a list of them. Holes with one label are said to hide one value, but nothing proves that.
- `⟦=12⟧` is a reference, and hides nothing. It stands for line 12 of the run's `parts.jsonl`, which
  has each long text and each repeated message once. So search that file too.
- `⟦pictures/3.png⟧` stands for that file of the run's folder, in base64.
  Picture files: {pictures}. Partly covered, with magenta and black stripes: {covered_pictures}.
- `⟦⟧` is a `⟦` that was recorded.

`stillframe show ./1` prints run 1 with its parts in place.

## Timestamps

Timestamps: {timestamp_count}. Each is an authority's statement (RFC 3161) that a root existed at
some time. It covers a seal's attempts up to the one given here, and says nothing of later ones.

| file | seal | up to attempt | root |
|---|---|---|---|
{timestamps}
Anyone can make such a file, so check it with the root certificate of an authority that you trust:

    stillframe verify . --timestamp-cert CERTIFICATE
"""


def main() -> int:
    parser = argparse.ArgumentParser(description="Verify a stillframe bundle.")
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--expect", metavar="ROOT", help="the root that the author announced")
    parser.add_argument("--signer", metavar="FILE", type=Path, help="keys or allowed signers")
    parser.add_argument("--timestamp-cert", metavar="FILE", type=Path, help="a root, as PEM")
    arguments = parser.parse_args()
    sys.setrecursionlimit(10_000)  # Each of 512 levels takes several calls.
    try:
        said = verify(
            arguments.folder, arguments.expect, arguments.signer, arguments.timestamp_cert
        )
    except Failure as failure:
        print("{}: {}".format(*failure.args), file=sys.stderr)
        return 2 if failure.args[0] in REFUSALS else 1
    except (OSError, MemoryError, RecursionError) as error:
        print(f"cannot check: {str(error) or 'out of memory'}", file=sys.stderr)
        return 2
    print("\n".join(said))
    return 0


if __name__ == "__main__":
    sys.exit(main())
