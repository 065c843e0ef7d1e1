"""What is left of a logged-in run once it is published: `python -m bench.account_study FOLDER`.

It records browser-use and Playwright on an account site, unless FOLDER has the runs already, and
publishes each in three ways. It needs tesseract. A second argument is a Python that
can run peers.py. Exits 1 if a target is missed.
"""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

from bench.account_study.recording import AGENTS, record, stillframe
from bench.account_study.search import Contents, found_in
from bench.account_study.values import HERE, PLANTED

PRIVATE = "credential", "own", "other"
SETTINGS = {
    # What OCR finds is hidden in the text too, so the text must also be tried without it.
    "text": [],
    "pictures": ["--pictures"],
    "profile": ["--pictures", "--profile", HERE / "profile.toml"],
}


def show(title, values, among):
    print(f"  {title}")
    for kind in (*PRIVATE, "harmless"):
        if total := sum(it.kind == kind for it in among):
            names = sorted(it.name for it in values & among if it.kind == kind)
            print(f"    {kind}: {len(names)} of {total}", *names if len(names) < 20 else [])


def private(values):
    return {it for it in values if it.kind in PRIVATE}


def compare(title, shown, recorded):
    """Prints what is left and what is lost, and returns both."""
    harmless = recorded - private(recorded)
    show(f"{title}: left", shown, private(recorded))
    show(f"{title}: hidden", harmless - shown, harmless)
    return private(shown & recorded), harmless - shown


def publish(folder, name, options):
    shutil.rmtree(folder / name, ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    done = stillframe(folder, "publish", "account", "--out", name, *options)
    if done.returncode:
        sys.exit(done.stderr)
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    print(f"  published in {seconds:.0f} s of CPU time")
    return Contents.of_bundle(folder / name)


def review(folder, options, missed):
    done = stillframe(folder, "publish", "account", "--review", "--json", *options)
    rows = json.loads(done.stdout)["rows"]
    listed = found_in("\n".join(it["value"] for row in rows for it in row["values"]))
    print(f"  review: {len(rows)} rows, {sum(len(row['values']) for row in rows)} values")
    show("left, and not in the review", missed - listed, missed)
    return len(rows) <= 50 and missed <= listed


def verify_and_replay(folder, name):
    alone = [sys.executable, HERE.parents[1] / "docs/verify_bundle.py", folder / name]
    command = json.loads((folder / "command.json").read_text())
    codes = {
        "verify": stillframe(folder, "verify", name).returncode,
        "verify_bundle.py": subprocess.run(alone, capture_output=True).returncode,
        "replay": stillframe(folder, "replay", f"./{name}", "--", *command).returncode,
    }
    print("  exit codes:", codes)
    return not any(codes.values())


def run_peers(python, folder, store):
    """The peers get each text of the store that has a planted value, with its name in JSON."""
    texts = [
        f'"{store.fields[text]}": "{text}"' if text in store.fields and "\n" not in text else text
        for text in store.written
        if any(it.text in text for it in PLANTED)
    ]
    files = folder / "texts.json", folder / "peers.json"
    files[0].write_text(json.dumps(texts))
    subprocess.run([python, HERE / "peers.py", *files], check=True)
    for peer, values in json.loads(files[1].read_text()).items():
        left = whole = "\n".join(texts)
        # Presidio also reports scraps such as "3", which nobody would hide everywhere.
        for value in sorted((it for it in values if len(it) > 3), key=len, reverse=True):
            left = left.replace(value, "\n")
        compare(peer, found_in(left), found_in(whole))


def study(folder, peers):
    store = Contents.of_store(folder / "store")
    in_text, in_pixels = found_in(store.text), found_in(store.in_pixels())
    is_met = True
    for name, options in SETTINGS.items():
        print(f"{folder.name}, {name}")
        bundle = publish(folder, name, options)
        left, hidden = compare("text", found_in(bundle.text), in_text)
        if "--pictures" in options:
            left |= compare("pixels", found_in(bundle.in_pixels()), in_pixels)[0]
        is_met &= not any(it.kind == "credential" or name == "profile" for it in left)
        is_met &= len(hidden) * 10 <= len(in_text - private(in_text))
        is_met &= review(folder, options, left) & verify_and_replay(folder, name)
    if peers:
        run_peers(peers, folder, store)
    return is_met


def main(kept, peers=None):
    results = []
    for agent in AGENTS:
        folder = Path(kept).absolute() / agent
        if not folder.exists():
            record(agent, folder)
        results.append(study(folder, peers))
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
