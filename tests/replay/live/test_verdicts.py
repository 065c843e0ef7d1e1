"""Verdicts on frozen pages, in a real Chromium. The model is scripted."""

from aiohttp import web
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Check, Note, to_entry
from stillframe._core.evidence.store import Store

LOG_IN = "run await (await fetch('/login', {method: 'POST', body: 'password=%s'})).text()"
LOAD = "run await fetch('%s', {headers: {'X-Part': '%s'}}).then(it => it.text(), String)"


def test_hashes_stay_in_the_store_and_a_failure_beside_a_gap_has_no_verdict(walks, store, tmp_path):
    async def part(request):
        return web.Response(text=request.headers["X-Part"], headers={"Vary": "X-Part"})

    site = walks.site({"/": "<h1>Home</h1>", "/login": "welcome", "/part": part})
    route = LOG_IN % "heron", LOAD % ("/part", "top"), "done"
    walks.record(site.url, route, "--pages", "--name", "in", "--check", 'part=^"top"')
    site.stop()

    report = walks.live("in", [LOG_IN % "heron", LOAD % ("/part", "end"), "done"], code=1).report
    assert report["passed"] is None and not report["unchecked"]
    assert "could have mattered" in report["left"] and "/part" in report["left"]

    (private,) = (store.path / "private").glob(f"{store.find('in')[0].header.id}*")
    secrets = [word.encode() for word in private.read_text().split() if len(word) == 64]
    assert len(secrets) == 2
    walks.cli("push", "in", tmp_path / "elsewhere")
    walks.cli("publish", "in", "--out", tmp_path / "elsewhere-bundle")
    files = [path for path in tmp_path.glob("elsewhere*/**/*") if path.is_file()]
    (copy,) = Store(tmp_path / "elsewhere").find("in")
    contents = [*(path.read_bytes() for path in files), *(it.body for it in copy.entries())]
    assert not any(secret in content for secret in secrets for content in contents)

    elsewhere = "--store", tmp_path / "elsewhere", "--", *copy.header.command
    done = walks.live("in", [LOG_IN % "egret", *route[1:]], *elsewhere)
    assert "Not checked: whether 'password'" in done.stderr
    walks.cli("rm", "in")
    assert not private.exists()


def test_a_lost_script_check_is_named_in_the_new_run(walks, store):
    site = walks.site({"/": "<h1>Home</h1>"})
    walks.record(site.url, ["done"], "--name", "first")
    (first,) = store.find("first")
    *entries, end = first.entries()
    with store.begin(replace(first.header, name="judged")) as writer:
        writer.append(*entries, to_entry(Check(name="saved", ok=True, by="script")))
        writer.finish(end)
    (lost,) = walks.live("judged", ["done"]).report["unchecked"]
    notes = [it.text for it in store.find("judged-live")[0].events() if isinstance(it, Note)]
    assert "'saved'" in lost and f"Not checked: {lost}" in notes
