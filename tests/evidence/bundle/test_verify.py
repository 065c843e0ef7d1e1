import json
import os
import random
import re
import shutil
import subprocess
from base64 import b64decode
from contextlib import suppress
from hashlib import sha256

import pytest

from stillframe._api.publish import Policy, publish, seal, verify
from stillframe._core.evidence.base.errors import BadInput, StillframeError
from stillframe._core.evidence.bundle.run import open_bundle_runs
from stillframe._core.evidence.datamodel.entries import Chunk, Message, Output, Request
from stillframe._core.evidence.datamodel.events import Check, Note, to_entry
from stillframe._core.evidence.seal import tree
from stillframe._core.evidence.seal.holes import GRAMMAR_BY_TREE
from stillframe._core.evidence.seal.run_seal import RunSeal
from tests.fixtures.bundles import all_text, call, chat, fresh_derived, fresh_sums, records, socket
from tests.fixtures.needs import ROOT

WORDS = [
    "open",
    "the",
    "travel",
    "page",
    "and",
    "read",
    "its",
    "price",
    "ann@shop.test",
    "£45.17",
    "bob@shop.test",
]


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.choice([1, 5, 40, 300])))


def any_json(rng, depth=0):
    size = rng.choice([0, 1, 3, 20 if depth == 0 else 2])
    match rng.randrange(5 if depth < 3 else 3):
        case 0:
            return rng.choice([None, True, 0, -1.5, 2**70, "", "⟦", "\ud83d", "a\n" * 40])
        case 1 | 2:
            return sentence(rng)
        case 3:
            return [any_json(rng, depth + 1) for _ in range(size)]
    keys = [rng.choice(["etag", "logprobs", f"k{n}", f"u{n}@shop.test"]) for n in range(size)]
    return {key: any_json(rng, depth + 1) for key in keys}


@pytest.fixture
def series(stored, store, tmp_path):
    def make(rng, **policy):
        for ok in True, False, True:
            entries = [*chat(sentence(rng), sentence(rng)), *chat("to ann@shop.test, now", "done")]
            entries += [to_entry(Note(text="n", data=any_json(rng))), *call("/x", [any_json(rng)])]
            stored(*entries, to_entry(Check(name="found", ok=ok, by="script")), series="s")
        root = seal("s", store=store.path).root
        publish("s", out=tmp_path / "out", policy=Policy(**policy), store=store.path)
        return tmp_path / "out", root

    return make


def holds(folder, root):
    with suppress(BadInput):
        return verify(folder, expect=root).ok
    return False


def changed_word(rng, text):
    word = rng.choice(list(re.finditer(r"[a-z]{3,}|\d+", text)))
    return text[: word.start()] + ("77" if word[0].isdigit() else "other") + text[word.end() :]


def changed_letter(rng, text):
    at = rng.randrange(len(text))
    return text[:at] + rng.choice('aA0"[,=⟦'.replace(text[at], "")) + text[at + 1 :]


def changed_order(rng, text):
    lines = text.splitlines(keepends=True)
    at = rng.randrange(max(len(lines) - 1, 1))
    return "".join(lines[:at] + lines[at : at + 2][::-1] + lines[at + 2 :])


def dropped_line(rng, text):
    lines = text.splitlines(keepends=True)
    lines.pop(rng.randrange(len(lines)))
    return "".join(lines)


def flipped(_, text):
    return re.sub(r"true|false", lambda found: str(found[0] == "false").lower(), text, count=1)


def moved_hole(_, text):
    return re.sub(r"(\w+) (⟦\w+⟧)", r"\2 \1", text, count=1)


def new_hole(_, text):
    return text.replace(" now", " ⟦EMAIL1⟧", 1)


CHANGES = changed_word, changed_letter, changed_order, dropped_line, flipped, moved_hole, new_hole


@pytest.mark.parametrize("seed", range(4))
def test_any_change_fails_even_with_fresh_sums(series, tmp_path, seed, monkeypatch):
    monkeypatch.setattr("stillframe._core.evidence.base.parallel.cpu_count", lambda: 1)
    rng = random.Random(seed)
    folder, root = series(rng, runs="2")
    assert holds(folder, root)
    paths = [p for p in sorted(folder.rglob("*.*")) if p.stat().st_size]
    tried = 0
    while tried < 80:
        path, change = rng.choice(paths), rng.choice(CHANGES)
        before = path.read_text("utf-8")
        if (after := change(rng, before)) == before or is_same_slice(path, before, after):
            continue
        tried += 1
        copy = shutil.copytree(folder, tmp_path / f"copy{tried}")
        (copy / path.relative_to(folder)).write_text(after, "utf-8")
        fresh_sums(copy)
        if "json" in path.suffix:
            with suppress(StillframeError, KeyError):  # Of a recipe that does not exist.
                fresh_derived(copy)
        assert not holds(copy, root), (path.name, change.__name__)
        with suppress(
            StillframeError
        ):  # Reading it without verifying is refused, or gives something.
            for run in open_bundle_runs(copy):
                assert [run.summary, *run.events(), *run.entries()]


def is_same_slice(path, before, after):
    """Listing the kinds in another order states the same bounds."""
    if path.name != "bundle.json" or sorted(before.split("\n")) != sorted(after.split("\n")):
        return False
    with suppress(ValueError):
        return json.loads(before)["slice"]["kinds"] != json.loads(after)["slice"]["kinds"]


@pytest.mark.parametrize("seed", range(15))
def test_any_slice_with_any_holes_has_the_sealed_root(series, seed):
    rng = random.Random(seed)
    policy = {
        "hide": tuple(rng.sample(["travel", "its price", "45", "k1", "1.5"], rng.randrange(3))),
        "fields": tuple(rng.sample(["k0", "messages", "data", "headers", "json", "header"], 1)),
        "steps": rng.choice([":", "2", ":1"]),
        "runs": rng.choice([":", "2:", "1"]),
    }
    assert holds(*series(rng, **policy))


def test_the_table_of_passages_is_emptied_alike_when_proving_and_verifying(series, monkeypatch):
    monkeypatch.setattr(tree, "MAX_PASSAGES", 20)
    assert holds(*series(random.Random(0)))


def test_nothing_in_a_bundle_lets_a_reader_test_a_guess(published, store):
    pin, text = "zq82", "the pin is zq82 today"
    body = json.dumps({"pin": pin, "etag": "seen", "other": "seen", "pad": "x " * 3000}).encode()
    folder = published(*chat(text), *call("/x", body), *chat(pin), hide=(pin,))
    published_text = all_text(folder)
    given = {b64decode(x) for x in re.findall(r'"([\w+/]{22}==|[\w+/]{43}=)"', published_text)}
    hashes = {each for each in given if len(each) == 32}
    seeds = level = given - hashes
    for _ in range(2):
        level = {child for seed in level for child in tree.child_seeds(seed, 16)}
        seeds = seeds | level

    grammar = GRAMMAR_BY_TREE[tree.VERSION]

    def guessed(seeds):
        guesses = pin.encode(), f"{pin} ".encode()
        tokens = {tree.tagged_hash(b"W", seed, guess) for seed in seeds for guess in guesses}
        return hashes & (tokens | {tree.hash_passage(pin, seed, grammar) for seed in seeds})

    assert not guessed(seeds)
    assert not [x for x in (body, pin.encode()) if sha256(x).hexdigest() in published_text]
    # The same attack works for whoever has the run's secret, so it is a fair one.
    run_seeds = RunSeal(next(store.runs())).seeds()
    private = [
        run_seeds.for_passage(pin),
        *tree.child_seeds(run_seeds.for_passage(text), len(grammar.token.findall(text))),
    ]
    assert len(guessed(private)) == 2


def test_equal_values_that_are_hidden_by_place_have_unequal_hashes(published):
    folder = published(*call("/x", [{"etag": "same"}] * 5), *call("/x", [{"etag": "same"}] * 5))
    hashes = re.findall(
        r'"[\w+/]{43}="', json.dumps([r["proof"] for r in records(folder, "proofs")])
    )
    assert len(hashes) == len(set(hashes)) >= 10


@pytest.mark.parametrize("in_one_text", [False, True])
def test_proofs_grow_with_a_chats_new_text_and_not_with_its_history(published, in_one_text):
    def proofs(steps):
        turns = [f"page {n} of u{n}@shop.test\n" + f"line {n}\n" * 15 for n in range(steps)]
        prompts = [turns[: n + 1] for n in range(steps)]
        as_messages = [[{"role": "user", "content": turn} for turn in each] for each in prompts]
        calls = map(chat, map("".join, prompts) if in_one_text else as_messages)
        folder = published(*(entry for entries in calls for entry in entries))
        return (folder / "runs/1/proofs.jsonl").stat().st_size

    assert proofs(60) < 10 * proofs(6)


def test_odd_traffic_comes_back_unchanged(published):
    bodies = [
        b'{"a":"\\ud83d","b":NaN,"c":36893488147419103232}',
        b'{"a": "caf\\u00e9", "b": [1, 2]}',
        b'{\n  "a": 1\n}\n',
        b"caf\xe9 \xff not UTF-8",
        b'{"id":1}\0',
        b"[" * 5000 + b"]" * 5000,
        b"{not json",
        b': comment\n\nevent: a\ndata: {"x":1}\n\ndata: two\ndata: lines\n\n',
        b'{"n":1}\n{"n":2}\n',
    ]
    entries = [entry for body in bodies for entry in call("/x", body, body[:7], body[7:])]
    entries += [
        *socket(*(("agent", body) for body in bodies)),
        Output(stream="stdout", body=b"\xe9"),
    ]
    [run] = open_bundle_runs(published(*entries))
    for kind in Request, Chunk, Message:
        assert [e.body for e in run.entries() if type(e) is kind and e.body] == bodies
    assert [entry.body for entry in run.entries_of(Output)] == [b"\xe9"]
    assert [run.entry(index) for index, _ in enumerate(run.entries())] == list(run.entries())


def test_a_line_over_the_limit_is_refused_with_the_flag(cli, tmp_path):
    folder = shutil.copytree(ROOT / "tests/vectors/good/small", tmp_path / "big")
    (folder / "runs/1/events.jsonl").write_bytes(b'"' + b"x" * (2 << 20))
    fresh_sums(folder)
    for command in "verify", "show":
        assert "--max-body" in cli(command, "big", "--max-body", 1, code=2).stderr


def test_a_pipe_in_a_bundle_is_refused_and_not_waited_for(cli, tmp_path):
    folder = shutil.copytree(ROOT / "tests/vectors/good/small", tmp_path / "b")
    (folder / "bundle.json").unlink()
    os.mkfifo(folder / "bundle.json")
    for command in "verify", "show":
        assert "plain files" in cli(command, "b", code=2).stderr


def test_a_checkout_with_crlf_is_named_and_the_bundle_prevents_it(cli, tmp_path):
    def git(*words):
        options = ["-c", "core.autocrlf=true", "-c", "user.name=a", "-c", "user.email=a@a.test"]
        subprocess.run(["git", *options, *words], cwd=tmp_path, check=True, capture_output=True)

    shutil.copytree(ROOT / "tests/vectors/good/small", tmp_path / "repo")
    git("-C", "repo", "init")
    git("-C", "repo", "add", ".")
    git("-C", "repo", "commit", "-m", "evidence")
    git("clone", "repo", "clone")
    cli("verify", "clone")
    assert "CRLF" in cli("verify", ROOT / "tests/vectors/bad/crlf", code=1).stdout


def test_a_bundle_stripped_to_its_sums_does_not_pass_for_one(cli, tmp_path):
    folder = shutil.copytree(ROOT / "tests/vectors/good/small", tmp_path / "b")
    root = cli.json("verify", "b")["root"]
    (folder / "bundle.json").unlink()
    fresh_sums(folder)
    assert "bundle.json: missing" in cli("verify", "b", code=1).stdout
    shutil.rmtree(cli.folder / "b/runs")
    fresh_sums(cli.folder / "b")
    assert "not a bundle" in cli("verify", "b", "--expect", root, code=1).stdout


def test_deep_data_within_the_limit_is_published(stored, cli):
    data = "bob@corp.test"
    for _ in range(150):
        data = [0] * 17 + [data]
    stored(to_entry(Note(text="deep", data=data)), name="deep")
    cli("publish", "deep", "--out", "bundle")
    assert "bob@" not in (cli.folder / "bundle/runs/1/events.jsonl").read_text()
