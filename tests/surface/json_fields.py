"""The fields of --json as promises, from real runs of each command. The models are scripted."""

import json
import re
from collections import defaultdict

from stillframe._core.evidence.datamodel import events
from stillframe._core.evidence.datamodel.entries import Chunk, End, Message, Output, Reply, Request
from stillframe._core.evidence.datamodel.provenance import Provenance, Service, Telemetry, as_facts
from stillframe._core.evidence.run import Tap
from tests.fixtures.agent import named_candidate
from tests.fixtures.retest import chat, click, goal_of
from tests.fixtures.timestamps import serve_authority

# The keys of the first are data. The others hold whatever a service or a file gave.
_MAPS = {"sums", "services", "scripts", "failures", "lost", "means", "live", "effects_by"}
_MAPS |= {"holes", "unjudged_as", "verdicts_by", "unchecked", "by_name", "coverage", "avoided"}
_FREE = {"sampling", "settings", "schema", "parameters", "arguments", "extra", "data", "record"}
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", type(None): "null"}
_NO_BROWSER = {"STILLFRAME_CHROMIUM": "no-such-browser"}
_CLAIM = '[[claim]]\ntext = "All passed"\nequals = 2\nquery = "SELECT sum(passed) FROM runs"\n'


def results(cli, stored, shop_runs, agents, service, scripted_model, chromium, walks):
    """Each way to call a command, and what it printed. A field is pinned only if it shows here."""

    def aside(*arguments, code=0):
        return json.loads(
            cli(arguments[0], "--json", *arguments[1:], code=code).stderr.splitlines()[-1]
        )

    asking = "import uuid; print([ask(it, user=str(uuid.uuid4())) for it in sys.argv[1:]])"
    agent, tap = agents.script(asking), f"API={service.url}"
    yield (
        "record",
        aside("record", "--name", "a", "--tap", tap, "--check", "c=.", "--", *agent, "x", "y"),
    )
    yield "replay", aside("replay", "a")
    yield "replay", aside("replay", "a", "--", *agent, "y", code=1)
    yield "replay --live", aside("replay", "a", "--live", "API", "--", *agent, "x")

    same = scripted_model(pages={"/v1/models": {"data": [{"id": "first"}]}})
    other = scripted_model(lambda body: click("a2" if "step 2" in goal_of(body) else "a1"))
    shop_runs(runs=2, failed=[2], extra=_FACTS, taps=(Tap(name="M", url=same.url),), started=1.0)
    stored(*_FACTS, *map(events.to_entry, _EVENTS), *_TRAFFIC, series="full")
    models = "--model", f"{same.url}#first", "--model", f"{other.url}#other"
    yield "retest", cli.json("retest", "shop", *models, "--repeat", 2, "--variant", "seed=1")
    yield "table", cli.json("table", "shop")
    yield "why", cli.json("why", "shop/1", "--step", 2, "--model", other.url)
    yield "ls", cli.json("ls")
    yield "show RUN", cli.json("show", "full/1")
    yield "show --raw", cli.json("show", "full/1", "--raw")
    yield from (("show SERIES", cli.json("show", series)) for series in ("full", "shop"))
    yield "diff", cli.json("diff", "shop/1", "shop@other/2", code=1)
    yield "grep", cli.json("grep", "Note 8", "shop")

    yield "seal", cli.json("seal", "shop")
    yield "publish --dry-run", cli.json("publish", "shop", "--hide", "Search", "--dry-run")
    yield "publish --review", cli.json("publish", "shop", "--review")
    yield "publish", cli.json("publish", "shop", "--hide", "Search", "--out", "out")
    yield "verify", cli.json("verify", "out")
    with serve_authority(cli.folder / "authority") as authority:
        yield "seal", cli.json("seal", "full", "--timestamp", authority.url)
    yield "publish", cli.json("publish", "full", "--out", "stamped")
    yield "grep", cli.json("grep", "no such words", "out", code=1)
    yield "verify", cli.json("verify", "stamped", "--timestamp-cert", authority.certificate)
    (cli.folder / "SHA256SUMS").write_text(f"{0:064}  agent.py\n")
    yield "verify", cli.json("verify", ".", code=1)
    (cli.folder / "claims.toml").write_text(_CLAIM)
    yield "audit", cli.json("audit", "shop", "--by", "model", "--claims", "claims.toml", code=1)
    yield "audit", cli.json("audit", "full", code=None)
    (cli.folder / "log.jsonl").write_text('{"ok": true, "cost": 1}\n{"ok": false, "cost": 2}\n')
    yield "audit", cli.json("audit", "log.jsonl", "--passed", "ok")
    (cli.folder / "set.csv").write_text("id,task,a,b\n1,Log in,yes,no\n2,Log out,timeout,no\n")
    (cli.folder / "tasks.txt").write_text("1\n3\n")
    opinion = scripted_model(lambda body: chat('{"verdict": "pass", "steps": [1]}'))
    options = "--tasks", "tasks.txt", "--claim", "1/1", "--claim", "2/2"
    yield "audit", cli.json("audit", "set.csv", "--passed", "a", *options, code=1)
    yield "audit", cli.json("audit", "shop", "--judge", f"{opinion.url}#judge", code=None)
    sides = "set.csv", "set.csv", "--passed", "a", "--passed", "b"
    yield "diff SERIES SERIES", cli.json("diff", *sides, code=1)
    yield "import", cli.json("import", "log.jsonl", "--passed", "ok")
    yield "show RUN", cli.json("show", "log/1")

    yield "push", cli.json("push", "a", "shop", "there")
    yield "rm", cli.json("rm", "a", "shop")
    journal = max((cli.folder / "there").glob("runs/*/journal"))
    journal.write_bytes(journal.read_bytes()[:-40])
    yield "pull", cli.json("pull", "there", code=1)
    yield "push", cli.json("push", "--all", "further", "--store", "there", code=1)
    yield "verify", cli.json("verify", "--store", "there", code=1)
    yield "pack", cli.json("pack")
    yield "doctor", json.loads(cli("doctor", "--json", code=1, env=_NO_BROWSER).stdout)

    choosing = scripted_model(lambda body: chat(json.dumps(named_candidate(body))))
    parts = "--model", choosing.url, "--browser", chromium, "--no-baselines"
    yield "experiment", cli.json("experiment", "comment", *parts)

    site = walks.site({"/": "<a href=/a>A</a> <a href=/logout>Log out</a>", "/a": "Found"})
    flags = "--pages", "--explore", 1, "--name", "walk", "--check", "at=Found", "--json"
    walked = walks.record(site.url, ["click A", "done"], *flags)
    yield "record", json.loads(walked.stderr.splitlines()[-1])
    finishers = (f"--model={walks.model('click A', 'done').url}#{name}" for name in "xy")
    yield "retest --finish", cli.json("retest", "walk", "--finish", *finishers)

    (cli.folder / "site.har").write_text(json.dumps({"log": {"entries": [_HAR_ENTRY]}}))
    yield "pages", cli.json("pages", "site.har")
    with cli.start("serve", "--json", "site.har") as server:
        first_line = server.stdout.readline()
        server.terminate()
        server.communicate()
    yield "serve", json.loads(first_line)


def promises(printed):
    """A run and an event are spelled out once, wherever they have all the fields of that kind."""
    shared = {"a run": set(next(it for how, it in printed if how == "ls")["runs"][0])}
    for event in next(it for how, it in printed if how == "show RUN")["events"]:
        shared[f"a {event['kind']} event".replace("a effect", "an effect")] = set(event)
    types = defaultdict(set)

    def walk(section, path, value):
        key = path.rpartition(".")[2]
        if key in _FREE:
            types[section, path].add("any")
        elif isinstance(value, list):
            types[section, path].add("list")
            for item in value:
                walk(section, f"{path}[]", item)
        elif not isinstance(value, dict):
            types[section, path].add(_TYPES[type(value)])
        else:
            shape = next((name for name, keys in shared.items() if keys <= value.keys()), "")
            types[section, path].add(shape or "object")
            is_map = key in _MAPS or path in (".files", ".tallies")
            for name, item in value.items():
                place = (
                    (f"--json: {shape}", "") if name in shared.get(shape, ()) else (section, path)
                )
                walk(place[0], f"{place[1]}.{'*' if is_map else name}", item)

    for how, value in printed:
        walk(f"stillframe {how} --json", "", value)
    parents = {(section, re.sub(r"(\[]|\.[^.[]+)$", "", path)) for section, path in types if path}
    for (section, path), seen in types.items():
        kinds = {"an event" if it.endswith(" event") else it for it in seen - {"null"}}
        if not (kinds <= {"list", "object"} and (section, path) in parents):
            yield section, f"{path or '.'}: {' or '.join(sorted(kinds))}".removesuffix(": ")


_HAR_ENTRY = {
    "request": {"method": "GET", "url": "https://shop.test/"},
    "response": {
        "status": 200,
        "headers": [{"name": "Content-Type", "value": "text/html"}],
        "content": {"text": "<img src=missing.png>"},
    },
}
_SERVICE = Service(
    kind="model", version="1", model="first", model_file="f", model_sha256="5a" * 32, context=512
)
_FACTS = [
    as_facts(
        Provenance(
            stillframe="1",
            device="phone",
            platform="Android",
            cpu="ARM",
            cores=8,
            git_commit="0" * 40,
            git_dirty=False,
            scripts={"agent.py": "0" * 64},
            services={"OTHER": _SERVICE},
        )
    ),
    as_facts(Telemetry(battery=80, temperature=30)),
]
_AT = {"step": 1, "time": 0.5, "seconds": 0.1, "source": events.Source("line 1")}
_LINK = events.Element(id="a1", role="link", name="Note 8", url="/note")
_IMAGE = events.Image(url="data:,", at=0, detail="low")
_CALLS = (events.ToolCall(name="click", arguments={"target": "a1"}),)
_TURN = events.Turn(role="user", text="Open it", images=(_IMAGE,), tool_calls=_CALLS, answers="1")
_EVENTS = [
    events.Snapshot(url="/", title="Shop", elements=(_LINK,), image=_IMAGE, error="late", **_AT),
    events.Prompt(model="m", messages=(_TURN,), tools=(events.Tool(name="click"),), **_AT),
    events.Response(status=503, error="busy", **_AT),
    events.Response(
        model="m",
        tool_calls=_CALLS,
        finish="stop",
        input_tokens=7,
        output_tokens=3,
        tokens_per_second=30,
        **_AT,
    ),
    events.Effect(action="click", element=_LINK, value="left", error="covered", **_AT),
    events.Check(name="price", ok=True, by="script", **_AT),
    events.Note(text="Done", **_AT),
]
_TRAFFIC = [
    Request(call=1, tap="WS", method="GET", target="/", headers=(("Upgrade", "websocket"),)),
    Reply(call=1, status=101),
    Message(call=1, by="agent", body=b"\xff", binary=True),
    End(call=1, code=1000),
    Chunk(call=2),
    Output(stream="stdout", body=b"Done"),
]
