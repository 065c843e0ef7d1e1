"""Make the format's vectors anew: python -m tests.vectors.make FOLDER

Bundles of a released version must verify for ever, so do not replace the vectors of one. Those of
version 1 are in this folder, and those of version 2 in `2`.
Each bad bundle is a good one with one thing wrong, and with fresh sums unless they are the point.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from base64 import b64encode
from pathlib import Path

from stillframe._api.publish import Policy, publish, seal
from stillframe._core.evidence.bundle.manifest import read_manifest
from stillframe._core.evidence.bundle.verify import _attempts_by_seal
from stillframe._core.evidence.bundle.verify_run import hash_published_run
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import Check, Effect, Note, to_entry
from stillframe._core.evidence.datamodel.provenance import Provenance, Service, as_facts
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.seal.make_proof import encode_base64
from stillframe._core.evidence.seal.roots import bundle_root, seal_hash
from stillframe._core.evidence.seal.tree import canonical_json
from stillframe._core.evidence.store import Store
from tests.fixtures.bundles import call, chat, edit, fresh_derived, fresh_sums, timed
from tests.fixtures.timestamps import Authority, serve_authority
from tests.vectors import pictures

EVENTS, PROOFS = "runs/1/events.jsonl", "runs/1/proofs.jsonl"
PARTS = "runs/1/parts.jsonl"
TOKEN = "timestamps/1.tsr"
TESTS = Path(__file__).parents[1]


def put(store, entries, code=0, **header):
    with store.begin(Header(**header)) as writer:
        writer.append(*timed(entries))
        return writer.finish(Exit(time=9.0, code=code))


def small_run(ok):
    events = [
        Effect(action="type", value="write to ann@shop.test today"),
        Note(text="first, then bob@shop.test"),
        Check(name="sent", ok=ok, by="script"),
    ]
    return [to_entry(event) for event in events]


def rich_run():
    model = Service(kind="model", model_file="/models/small q4.gguf", model_sha256="5a" * 32)
    page = "\n".join(f"{n}: café £{n}.50 %2F \\n ***" for n in range(20)) + " ann@shop.test ⟦ID1⟧"
    first = [{"role": "user", "content": page}]
    second = [*first, {"role": "assistant", "content": "ok"}, {"role": "user", "content": ""}]
    odd = '{"half":"\\ud83d","nan":NaN,"big":36893488147419103232,"none":[[],{}],"ann@shop.test":1}'
    many = [{"n": n} for n in range(17)] + [{"logprobs": [-0.5], "to": "ann%40shop.test"}]
    return [
        as_facts(Provenance(platform="a|b`c\n", services={"MODEL": model})),
        *chat(first, ["o", "k"]),
        *chat(second, "w " * 160 + "long " * 15 + "end"),
        *call("/odd", odd, many),
        to_entry(Check(name="done", ok=False, by="agent")),
    ]


def long_run():
    """Each prompt repeats the one before: a long page, a picture, and a message with a hole."""
    page = "".join(f"Row {n} of the basket, for ann@shop.test bob@shop.test\n" for n in range(80))
    picture = b64encode(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 3).decode()
    shown = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}}
    messages = [{"role": "user", "name": "ann", "content": [{"type": "text", "text": page}, shown]}]
    entries = []
    for turn in "first", "second", "third":
        messages = [*messages, {"role": "user", "content": f"the {turn} time, ⟦=1⟧"}]
        entries += chat(messages, "ok")
    return entries


def make_good(good, work):
    store = Store(work / "store")
    runs = [put(store, small_run(ok), series="s") for ok in (True, True, False)]
    store.remove(runs[1])
    put(store, rich_run(), name="rich", command=("python", "agent.py"))
    put(store, long_run(), name="long")
    put(store, pictures.picture_run(), name="pictures")
    subprocess.run(
        ["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "", "-f", work / "key"], check=True
    )
    ways = {
        "small": (["s/1"], {"policy": Policy(kinds=("effect", "note", "check"))}),
        "rich": (["rich"], {"policy": Policy(hide=("long " * 14 + "long",))}),
        "sliced": (["rich"], {"policy": Policy(steps="2", seconds="0.5:", kinds=("response",))}),
        "parts": (["long"], {"policy": Policy(fields=("name",))}),
        "parts-sliced": (["long"], {"policy": Policy(steps="3", kinds=("prompt",))}),
        "pictures": (["pictures"], {"policy": pictures.POLICY}),
        "two-seals": (["s", "rich"], {"policy": Policy(kinds=("check",))}),
        "signed": (["s/1"], {"policy": Policy(kinds=("check",)), "sign": work / "key"}),
    }
    ways["hidden-messages"] = ["rich"], {"policy": Policy(fields=("messages",), kinds=("prompt",))}
    roots = {
        name: publish(*names, out=good / name, store=store.path, **options).root
        for name, (names, options) in ways.items()
    }
    write_signers(good.parent / "given", work)
    return roots | make_timestamped(good, store, work)


def write_signers(given, work):
    """Files for --signer. Only `namespaces` lets the key of good/signed sign a bundle."""
    key = (work / "key.pub").read_text().strip()
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", work / "key"], text=True).split()[1]
    other = "ssh-ed25519 " + b64encode(b"\0\0\0\x0bssh-ed25519\0\0\0 " + bytes(32)).decode()
    given.mkdir()
    (given / "comment").write_text(f"{other} {fingerprint}\n# {key}\n")
    (given / "namespaces").write_text(f'ann@shop.test namespaces="git,stillframe" {key}\n')
    (given / "other-namespace").write_text(f'ann@shop.test namespaces="git" {key}\n')
    (given / "expired").write_text(f'ann@shop.test valid-before="20200101" {key}\n')


def make_timestamped(good, store, work):
    """A series with a timestamp, then one attempt longer, and then with a timestamp of that too."""

    def published(name):
        policy = Policy(kinds=("check",))
        return {name: publish("s/1", out=good / name, store=store.path, policy=policy).root}

    with serve_authority(work / "authority") as authority:
        shutil.copy(authority.certificate, good.parent / "given/authority.pem")
        shutil.copy(Authority(work / "other").certificate, good.parent / "given/other.pem")
        seal("s", timestamp=authority.url, store=store.path)
        roots = published("timestamped")
        put(store, small_run(True), series="s")
        roots |= published("grown")
        seal("s", timestamp=authority.url, store=store.path)
        return roots | published("timestamped-twice")


def replacing(name, old, new, fresh=fresh_derived):
    def change(folder):
        edit(folder / name, old, new)
        fresh(folder)

    return change


def in_lines(name, change_lines):
    def change(folder):
        lines = (folder / name).read_bytes().splitlines(keepends=True)
        (folder / name).write_bytes(b"".join(change_lines(lines)))
        fresh_derived(folder)

    return change


def in_manifest(change_value, fresh=fresh_derived):
    def change(folder):
        manifest = json.loads((folder / "bundle.json").read_bytes())
        change_value(manifest)
        (folder / "bundle.json").write_text(json.dumps(manifest, indent=1) + "\n")
        fresh(folder)

    return change


def in_turn(*changes):
    return lambda folder: [change(folder) for change in changes]


def stale(_):
    pass


def crlf(folder):
    for path in folder.rglob("*"):
        if path.is_file() and path.name != ".gitattributes":  # Git must leave this vector alone.
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


def link(folder):
    (folder / "MODELS.sha256").unlink()
    (folder / "MODELS.sha256").symlink_to("runs/1/entries.jsonl")


def outside(folder):
    with (folder / "SHA256SUMS").open("a") as sums:
        sums.write(f"{'0' * 64}  ../secret\n")


def extra_file(folder):
    (folder / "README.md").write_text("10/10\n")


def flip_outcome(manifest):
    manifest["seals"][0][2]["outcome"].update(passed=True, checks=[{"ok": True, "by": "script"}])


def other_signature(folder):
    shutil.copy(folder.parents[1] / "good/signed/SHA256SUMS.sig", folder)


def after_signature(folder):
    with (folder / "SHA256SUMS.sig").open("a") as signature:
        signature.write("10/10\n")


def swap_seals(folder):
    def reverse(manifest):
        manifest["seals"].reverse()
        published = [each for seal in manifest["seals"] for each in seal if each]
        runs = (folder / "runs").rename(folder / "old")
        (folder / "runs").mkdir()
        for number, attempt in enumerate(published, 1):
            (runs / str(attempt["run"])).rename(folder / "runs" / str(number))
            attempt["run"] = number
        runs.rmdir()

    in_manifest(reverse)(folder)


def resealed(change_seals):
    """Change the seals, given the hash of run 1, and state the root that follows."""

    def change(folder):
        before = read_manifest(folder)
        run_hash = hash_published_run(before.version, before.slice, {}, folder / "runs/1").hash
        in_manifest(lambda manifest: change_seals(manifest["seals"], run_hash), stale)(folder)
        seals = [seal_hash(seal) for seal in _attempts_by_seal(read_manifest(folder), [run_hash])]
        in_manifest(lambda manifest: manifest.update(root=bundle_root(seals)))(folder)

    return change


def repeat_attempts(repeated):
    """Add seals of left-out attempts, made from the first seal."""

    def add(seals, run_hash):
        first, *rest = seals[0]
        seals += repeated([{"outcome": first["outcome"], "hash": encode_base64(run_hash)}, *rest])

    return resealed(add)


def with_outcome(index, **fields):
    return resealed(lambda seals, _: seals[0][index]["outcome"].update(fields))


def in_token(change_bytes):
    def change(folder):
        (folder / TOKEN).write_bytes(change_bytes(folder))
        fresh_sums(folder)

    return change


def later_token(folder):
    return (folder.parents[1] / "good/timestamped-twice/timestamps/2.tsr").read_bytes()


def backdated_token(folder):
    return re.sub(rb"(\x18.)20\d\d(\d{10})", rb"\g<1>2001\2", (folder / TOKEN).read_bytes())


def merge_labels(folder):
    edit(folder / EVENTS, "EMAIL2", "EMAIL1")
    in_manifest(lambda manifest: manifest.update(hidden={"EMAIL1": 2}))(folder)


def rewrite_audit(folder):
    """Only a signature covers the audit that a report of recipe 1 states."""
    (folder / "SHA256SUMS.sig").unlink()
    report = folder / "report.html"
    report.write_bytes(re.sub(rb'"whole":\[\d+', b'"whole":[999', report.read_bytes(), count=1))
    fresh_derived(folder)


def unused_part(folder):
    """A text that has a proof, though no record refers to it."""

    def add_proof(lines):
        row = json.loads(lines[-1])
        row["parts"] = [[None, [encode_base64(bytes(16))]]]
        return [*lines[:-1], canonical_json(row) + b"\n"]

    in_lines(PARTS, lambda lines: [*lines, b'"%b"\n' % (b"It passed. " * 100)])(folder)
    in_lines(PROOFS, add_proof)(folder)


def replacing_last(name, old, new):
    def change(lines):
        before, found, after = b"".join(lines).rpartition(old.encode())
        assert found
        return [before, new.encode(), after]

    return in_lines(name, change)


BAD_PARTS = {
    "changed-part": ("root", replacing(PARTS, "Row 7 ", "Row 9 ")),
    "other-part": ("root", replacing_last(EVENTS, '["⟦=2⟧"', '["⟦=3⟧"')),
    "added-part": ("form", in_lines(PARTS, lambda lines: [*lines, lines[-1]])),
    "dropped-part": ("form", in_lines(PARTS, lambda lines: lines[:-1])),
    "unused-part": ("form", unused_part),
    "early-reference": ("form", replacing(EVENTS, '"⟦=1⟧"', '"⟦=2⟧"')),
    "reference-in-text": ("form", replacing(EVENTS, "⟦⟧=1⟧", "⟦=1⟧")),
    "reference-as-key": ("form", replacing_last(EVENTS, '"dialect"', '"⟦=1⟧"')),
    "part-in-part": ("form", replacing_last(PARTS, '"⟦=1⟧"', '"⟦=2⟧"')),
    "newer-tree": ("version", in_manifest(lambda m: m["seals"][0][0].update(tree=99), fresh_sums)),
    "older-tree": ("form", in_manifest(lambda m: m["seals"][0][0].update(tree=1))),
}
BAD = BAD_PARTS | pictures.BAD_PICTURES
BAD |= {
    "link": ("link", link),
    "newer-version": ("version", in_manifest(lambda m: m.update(version=99), fresh_sums)),
    "unknown-recipe": (
        "version",
        in_manifest(lambda m: m["derived"].update({"EVIDENCE.md": 99}), fresh_sums),
    ),
    "path-outside": ("path", outside),
    "duplicate-key": ("json", replacing(EVENTS, '"ok":true', '"ok":false,"ok":true')),
    "too-deep": ("json", replacing(EVENTS, '"data":null', '"data":' + "[" * 600 + "]" * 600)),
    "not-json": ("json", replacing(EVENTS, '"data":null', '"data":')),
    "changed-file": ("sums", replacing(EVENTS, "today", "later", stale)),
    "missing-file": ("sums", lambda folder: (folder / "claims.toml").unlink()),
    "unlisted-file": ("sums", extra_file),
    "extra-file": ("sums", in_turn(extra_file, fresh_sums)),
    "crlf": ("sums", crlf),
    "extra-key": ("form", in_manifest(lambda m: m.update(note="10/10"), fresh_sums)),
    "other-spelling": ("form", replacing(EVENTS, "today", "\\u0074oday")),
    "added-event": ("form", in_lines(EVENTS, lambda lines: [*lines, lines[-1]])),
    "dropped-event": ("form", in_lines(EVENTS, lambda lines: lines[:-1])),
    "moved-hole": ("form", replacing(EVENTS, "to ⟦EMAIL1⟧ today", "⟦EMAIL1⟧ to today")),
    "prose-label": ("form", replacing(EVENTS, "⟦EMAIL1⟧", "⟦it worked⟧")),
    "wider-slice": ("slice", in_manifest(lambda m: m["slice"]["kinds"].append("entry"))),
    "flipped-check": ("skeleton", replacing(EVENTS, '"ok":true', '"ok":false')),
    "changed-word": ("root", replacing(EVENTS, "today", "later")),
    "changed-order": ("root", replacing(EVENTS, '"step":1,"time":null', '"time":null,"step":1')),
    "dropped-row": (
        "root",
        in_turn(
            in_lines(EVENTS, lambda lines: lines[:-1]),
            in_lines(PROOFS, lambda lines: lines[:3] + lines[4:]),
        ),
    ),
    "dropped-failing-run": ("root", in_manifest(lambda m: m["seals"][0].pop())),
    "flipped-outcome": ("root", in_manifest(flip_outcome)),
    "miscounted-holes": ("labels", in_manifest(lambda m: m["hidden"].update(EMAIL1=2))),
    "misnumbered-label": (
        "labels",
        in_turn(
            replacing(EVENTS, "EMAIL2", "EMAIL7"), replacing("bundle.json", "EMAIL2", "EMAIL7")
        ),
    ),
    "edited-table": ("derived", replacing("EVIDENCE.md", "sealed: 3", "sealed: 1", fresh_sums)),
    "edited-claim": ("derived", replacing("claims.toml", "equals = 1", "equals = 10", fresh_sums)),
    "other-root": ("expect", stale),
    "other-signature": ("signature", other_signature),
    "after-signature": ("signature", after_signature),
    "swapped-seals": ("root", swap_seals),
    "repeated-kind": (
        "form",
        in_manifest(lambda m: m["slice"]["kinds"].append("note"), fresh_sums),
    ),
    "no-manifest": (
        "sums",
        in_turn(lambda folder: (folder / "bundle.json").unlink(), fresh_sums),
    ),
    "repeated-seal": ("repeated", repeat_attempts(lambda seal: [seal, seal])),
    "repeated-attempt": ("repeated", repeat_attempts(lambda seal: [seal[:1]])),
    "passed-with-exit-code": ("outcome", with_outcome(0, exit_code=1)),
    "passed-with-exit-code-1": ("outcome", with_outcome(0, exit_code=1)),
    "passed-though-left-out": ("outcome", with_outcome(2, passed=True)),
    "passed-with-failed-check": ("outcome", with_outcome(0, passed=True, checks=[])),
    "other-token": ("timestamp", in_token(later_token)),
    "backdated-token": ("timestamp", in_token(backdated_token)),
    "stretched-timestamp": (
        "timestamp",
        in_manifest(lambda m: m["timestamps"][0].update(attempts=4)),
    ),
    "timestamp-of-no-seal": (
        "form",
        in_manifest(lambda m: m["timestamps"][0].update(seal=2), fresh_sums),
    ),
}
BASES = {"after-signature": "signed", "swapped-seals": "two-seals"}
BASES |= dict.fromkeys(BAD_PARTS, "parts") | dict.fromkeys(pictures.BAD_PICTURES, "pictures")
BASES |= dict.fromkeys(["other-token", "backdated-token", "timestamp-of-no-seal"], "timestamped")
BASES |= {"stretched-timestamp": "grown", "passed-with-failed-check": "sliced"}
BASES |= {"passed-with-exit-code-1": TESTS / "vectors/good/small"}
# These are changed and still verify, so a verifier must name what it has not checked.
RESTATED = {
    "merged-labels": ("small", merge_labels, ["labels"]),
    "rewritten-audit": (TESTS / "formats/1/bundle", rewrite_audit, ["labels", "report.html"]),
}
CERT = {"timestamp_cert": "given/authority.pem"}
# A bundle, what the reader gives, and the check that then fails or what is left unchecked.
DEMANDS = [
    ("good/signed", {}, ["SHA256SUMS.sig"]),
    ("good/signed", {"signer": "given/namespaces"}, []),
    ("good/signed", {"signer": "given/comment"}, "signature"),
    ("good/signed", {"signer": "given/other-namespace"}, "signature"),
    ("good/signed", {"signer": "given/expired"}, "signature"),
    ("good/small", {"signer": "given/namespaces"}, "signature"),
    ("good/timestamped", {}, [TOKEN]),
    ("good/timestamped", CERT, []),
    ("good/timestamped-twice", CERT, []),
    ("good/timestamped", {"timestamp_cert": "given/other.pem"}, "timestamp"),
    ("good/grown", CERT, "timestamp"),
    ("good/small", CERT, "timestamp"),
]


def make(folder):
    with tempfile.TemporaryDirectory() as work:
        roots = make_good(folder / "good", Path(work))
    vectors = [
        {"path": f"good/{name}", "expect": root, "exit": 0, "fails": None}
        for name, root in roots.items()
    ]
    for name, (check, change) in BAD.items():
        base = folder / "good" / BASES.get(name, "small")
        change(shutil.copytree(base, folder / "bad" / name))
        expect = roots["rich"] if check == "expect" else read_manifest(base).root
        if check in ("repeated", "outcome"):
            expect = read_manifest(folder / "bad" / name).root
        code = 2 if check in ("link", "version", "path", "json") else 1
        vector = {"path": f"bad/{name}", "expect": expect, "exit": code, "fails": check}
        vectors.append(vector | (CERT if name == "backdated-token" else {}))
    for name, (base, change, _) in RESTATED.items():
        change(shutil.copytree(folder / "good" / base, folder / "good" / name))
    restated = [(f"good/{name}", {}, unchecked) for name, (_, _, unchecked) in RESTATED.items()]
    for path, given, result in [*restated, *DEMANDS]:
        vector = {"path": path, "expect": read_manifest(folder / path).root, **given}
        if isinstance(result, str):
            vectors.append(vector | {"exit": 1, "fails": result})
        else:
            vectors.append(vector | {"exit": 0, "fails": None, "unchecked": result})
    (folder / "manifest.json").write_text(json.dumps(vectors, indent=1) + "\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]))
