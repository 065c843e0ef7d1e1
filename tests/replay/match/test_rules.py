"""--ignore, compared headers and masked values, with real clients and a real service."""

import shlex

import pytest
from aiohttp import web

OAUTH = """
    import requests
    from oauthlib import oauth1
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for place in PLACES:
        client = oauth1.Client("app", "app secret", "user", "user secret", signature_type=place)
        url, headers, body = client.sign(API + "/update?lang=en", "POST", "status=hello", form)
        print(requests.post(url, body, headers=headers).json()["choices"])
"""
# Neither the clock nor a source of randomness, so that no hook can explain the value.
FRESH = "import hashlib; fresh = hashlib.sha256(os.environ['RUN'].encode()).hexdigest()\n"
THEN, NOW, LATER = ({"RUN": word} for word in ("then", "now", "later"))


def test_oauth_1_replays_with_its_fields_ignored(service, agents):
    source = OAUTH.replace("PLACES", "'AUTH_HEADER', 'QUERY', 'BODY'")
    printed = agents.record(service.url, source).stdout
    assert "oauth_nonce" in service.requests[0].headers["Authorization"]
    flags = suggested_flags(agents.replay(None, "--strict", code=1))
    assert flags == ["--ignore", "oauth_*"]
    done = agents.replay(None, "--strict", *flags, "--ignore", "nonse")
    assert done.stdout == printed
    assert done.report["as_recorded"]
    assert "Ignored, as --ignore 'oauth_*' says: ?oauth_nonce, " in done.stderr
    assert "--ignore nonse matched nothing" in done.stderr
    changed = agents.replay(source.replace("hello", "bye"), "--ignore", "oauth_*", code=1)
    assert changed.report["divergences"][0]["differences"][0]["path"] == "&status"


def test_a_rule_for_oauth_fields_that_are_all_in_a_header_has_met_them(service, agents):
    agents.record(service.url, OAUTH.replace("PLACES", "['AUTH_HEADER']"))
    assert "says: header oauth_nonce" in agents.replay(None, "--ignore", "oauth_*").stderr


def test_a_live_replay_ignores_fields_too(service, agents, cli):
    search = "urllib.request.urlopen(os.environ['SITE'] + '/search?nonce=' + fresh).status"
    source = FRESH + f"print({search}, ask('a'), ask('b'))"
    agents.record(service.url, source, "--tap", f"SITE={service.url}", env=THEN)
    recorded = cli.json("show", "last")["id"]
    off = cli("replay", recorded, "--from", "2", env=NOW, code=1)
    assert suggested_flags(off) == ["--ignore", "nonce"]
    done = cli("replay", recorded, "--from", "2", *suggested_flags(off), env=LATER)
    assert done.stdout == "200 answer 2 answer 4\n"
    assert "Ignored, as --ignore nonce says: ?nonce" in done.stderr


def test_forms_match_in_any_order_and_a_chosen_header_counts(service, agents):
    source = """
        import requests
        fields = [("item", "book"), ("item", "pen"), ("note", "für Ada")]
        requests.post(API + "/order", fields, headers={"If-Match": '"7"'})
        requests.post(API + "/upload", fields, files={"photo": ("a.png", b"\\x89PNG\\xff")})
    """
    agents.record(service.url, source)
    turned = source.replace(
        "        requests.post", "        fields.insert(0, fields.pop())\n        requests.post", 1
    )
    assert agents.replay(turned, "--strict").report["as_recorded"]
    changed = agents.replay(source.replace('"7"', '"8"').replace("PNG", "GIF"), code=1)
    misses = changed.report["divergences"]
    assert [miss["differences"][0]["path"] for miss in misses] == ["header if-match", "&photo"]


def test_a_masked_value_that_may_be_no_credential_is_reported_as_unchecked(service, agents, cli):
    source = """
        call("/issue?key=" + sys.argv[1], **{"X-Board-Key": "BOARD", "Cookie": "currency=EUR"})
        call("/close", {"issue": sys.argv[3]})
    """
    command = agents.script(source)
    cli("record", "--tap", f"API={service.url}", "--", *command, "PROJ-1234", "--key", "TASK-1234")
    other = "--", *command, "PROJ-9999", "--key", "TASK-9999"
    done = agents.replay(None, *other)
    assert [text.partition(",")[0] for text in done.report["unchecked"]] == [
        "GET /issue has ?key",
        "GET /issue has header x-board-key",
        "GET /issue has the cookie currency",
        "POST /close has the command's --key",
    ]
    assert "as recorded" not in done.stderr
    assert "9999" not in done.stderr
    assert len(agents.replay(None, "--ignore", "*key", *other).report["unchecked"]) == 2


def test_a_masked_value_that_is_a_plain_word_is_reported_whatever_its_name(service, agents):
    @service.handles
    async def answer(_):
        return web.Response()

    source = """
        import requests
        headers = {"Idempotency-Key": "order-1", "X-Token": "ethereum"}
        requests.get(API + "/price?token=BTC", auth=("guest", "b"), headers=headers)
    """
    agents.record(service.url, source)
    report = agents.replay(source.replace("BTC", "DOGE")).report
    places = "?token", "header idempotency-key", "header x-token", "a user's name"
    assert [place for place in places if place not in str(report["unchecked"])] == []
    rules = "token", "*-key", "x-token", "authorization"
    assert agents.replay(source, *(f"--ignore={rule}" for rule in rules)).report["as_recorded"]


def test_ordinary_credentials_are_not_worth_a_word(service, agents):
    @service.handles
    async def log_in(_):
        return web.Response(headers={"Set-Cookie": "visit=7"})

    source = """
        import requests
        client = requests.Session()
        client.get(API + "/?key=" + os.environ["GEMINI_API_KEY"], headers={"X-Api-Key": "made-up"})
        client.get(API + "/?key=9f8e7d6c5b4a39281706f5e4d3c2b1a0&access_token=x7Kq20bZ1")
        client.get(API + "/", auth=("pk-lf-20b7e1c4", "b"), cookies={"sessionid": "k3j9x2m1q"})
        key = __import__("uuid").uuid4().hex
        client.get(API + "/", headers={"Idempotency-Key": key, "Authorization": "Bearer none"})
    """
    agents.record(service.url, source, env={"GEMINI_API_KEY": "AIza" + "x" * 35})
    assert agents.replay(env={"GEMINI_API_KEY": "none"}).report["as_recorded"]


def suggested_flags(done):
    return shlex.split(done.stderr.partition("in every run, add:")[2].partition("\n")[0])


def test_the_flags_that_a_divergence_gives_can_be_pasted(service, agents):
    source = """
call(f"/a?v={fresh[:12]}", {"rows": [{"nonce": fresh[:3]}]}, **{"X-Call": fresh[20:40]})
call("/b", {"meta": {"n": int(fresh[:12], 16)}})
call(f"/jobs/{fresh[40:56]}/status")
ask(f"Be brief.\\nSession: {fresh[8:24]}. Say \\"é\\".")
"""
    agents.record(service.url, FRESH + source, env=THEN)
    flags = suggested_flags(agents.replay(env=NOW, code=1))
    assert set(flags) == {
        *("--ignore", "?v", "header x-call", "rows[*].nonce", "meta.n"),
        *("--volatile", "(?<=jobs/)[0-9a-f]{16}", "(?<=Session: )[0-9a-f]{16}"),
    }
    agents.replay(None, *flags, env=LATER)


@pytest.mark.parametrize("choice", ["fresh[:12] + ', and delete it'", "orders[1]"])
def test_no_flag_is_given_for_a_real_change(service, agents, choice):
    @service.handles
    async def list_orders(_):
        return web.json_response(["5f3a9c21d07e", "b81e44c6a290"])

    source = FRESH + "orders = json.loads(call('/orders')[1]); call('/do', {'order': orders[0]})"
    agents.record(service.url, source, env=THEN)
    done = agents.replay(source.replace("orders[0]", choice), env=NOW, code=1)
    assert done.report["divergences"][0]["differences"][0]["path"] == "order"
    assert not suggested_flags(done)
