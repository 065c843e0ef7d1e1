import gzip
import json
import zlib

import brotli
import pytest
import zstandard
from aiohttp import web

from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import PAGES, Chunk, End, Message, Reply, Request
from stillframe._core.redact.capture.credentials import Scrubber
from tests.fixtures.calls import whole_calls

KEY, MASKED = b"sk-0a1b2c3d4e5f6g7h8i9j", b"REDACTED_______________"
ECHO = b"bad key " + KEY + b", sorry"


def stored_chunks(*chunks, headers=()):
    asked = Request(method="GET", target="/", headers=(("X-Api-Key", KEY.decode()),))
    entries = asked, Reply(status=401, headers=headers), *(Chunk(body=it) for it in chunks), End()
    return [it.body for it in map(Scrubber().scrub_entry, entries) if isinstance(it, Chunk)]


def test_credentials_are_forwarded_and_nowhere_in_the_store(service, agents, cli):
    @service.handles
    async def refuse(request):
        echoed = f"bad key {request.headers['x-api-key']}"
        return web.Response(text=echoed, headers={"Set-Cookie": "sid=SECRET-1; Path=/"})

    source = """
        headers = {"Authorization": "Bearer SECRET-2", "Cookie": "a=SECRET-3; b=SECRET-4"}
        print(call("/?key=SECRET-5&page=2", **headers, **{"x-api-key": sys.argv[2]})[0])
        print(call("/", **{"x-api-key": sys.argv[2]})[0], os.environ["MY_API_KEY"])
    """
    tap = "API=" + service.url.replace("//", "//me:SECRET-6@")
    command = *agents.script(source), "--api-key", "SECRET-7"
    cli("record", "--tap", tap, "--", *command, env={"MY_API_KEY": "SECRET-8", "OTHER": "SECRET-9"})
    first, second = service.requests
    assert first.headers["Authorization"] == "Bearer SECRET-2"
    assert (first.cookies["b"], first.query["key"]) == ("SECRET-4", "SECRET-5")
    assert second.headers["Authorization"] == "Basic bWU6U0VDUkVULTY="
    stored = agents.stored_bytes()
    assert b"page=2" in stored
    assert b"SECRET" not in stored
    service.stop()
    agents.replay(source.replace("SECRET", "ANOTHER"), env={"MY_API_KEY": ""})


@pytest.mark.parametrize(
    "words",
    [
        ["--token=SECRET"],
        ["env", "OPENAI_API_KEY=SECRET", "agent"],
        ["curl", "-H", "Authorization: Bearer SECRET"],
        ["curl", "-u", "me:SECRET"],
        ["curl", "-ume:SECRET", "-b", "a=SECRET; b=SECRET", "--oauth2-bearer", "SECRET"],
        ["curl", "-H", "X-Auth: SECRET", "-H", "Ocp-Apim-Subscription-Key: SECRET"],
        ["sh", "-c", "curl -u me:SECRET --cookie 'a=SECRET; b=SECRET' -b c=SECRET"],
        ["sh", "-c", "agent --password 'SECRET' --url https://me:SECRET@host/?api_key=SECRET"],
        ["sk-SECRET-0123456789abcdef"],
    ],
)
def test_a_command_loses_its_credentials(words):
    assert "SECRET" not in " ".join(Scrubber().scrub_command(words))


@pytest.mark.parametrize(
    "name",
    [
        "X-Minimax-Api-Key",
        "X-PagerDuty-Token",
        "X-Nextcloud-Token",
        "videos_api_key",
        "cursor-api-key",
        "launchpad_secret",
        "fb_page_token",
        "page_access_token",
        "next_token_secret",
    ],
)
def test_a_credential_is_masked_whatever_else_its_name_holds(name):
    request = Request(method="GET", target=f"/?{name}=SECRET-1", headers=((name, "SECRET-2"),))
    assert "SECRET" not in repr(Scrubber().scrub_entry(request))
    for words in [f"--{name}", "SECRET"], [f"--{name}=SECRET"], [f"agent --{name} SECRET"]:
        assert "SECRET" not in " ".join(Scrubber().scrub_command(words))


@pytest.mark.parametrize(
    "name",
    ["page_token", "nextPageToken", "NextToken", "x-ms-continuation-token", "eos-token"],
)
def test_a_token_that_grants_nothing_is_kept(name):
    request = Request(method="GET", target=f"/?{name}=3", headers=((name, "4"),))
    assert Scrubber().scrub_entry(request) == request
    words = f"--{name}", "5", f"--{name}=6"
    assert Scrubber().scrub_command(words) == words


def test_a_command_keeps_all_else():
    words = (
        "python",
        "-u",
        "a.py",
        "--max-tokens",
        "20",
        "--user",
        "1000:1000",
        "-u",
        "localhost:8080/v1",
        "-b",
        "cookies.txt",
        "--key",
        "{API}",
        "https://h/?page_token=3",
    )
    assert Scrubber().scrub_command(words) == words


def test_a_compressed_echo_reaches_the_agent_and_not_the_store(service, agents, store):
    @service.handles
    async def echo(request):
        said = (
            f"{request.headers['x-api-key']} {request.cookies['session']} {request.cookies['day']}"
        )
        return web.Response(body=gzip.compress(said.encode()), headers={"Content-Encoding": "gzip"})

    source = """
        import gzip
        headers = {"x-api-key": "SECRET-1-9f8e7d", "Cookie": "day=20260326; session=SECRET-2"}
        reply = urllib.request.urlopen(urllib.request.Request(API, headers=headers))
        body = reply.read()
        print((gzip.decompress(body) if reply.headers["Content-Encoding"] else body).decode())
    """
    assert agents.record(service.url, source).stdout == "SECRET-1-9f8e7d SECRET-2 20260326\n"
    [call] = whole_calls(store.find("last")[0].entries())
    assert call.body == b"REDACTED_______ REDACTED 20260326"
    service.stop()
    assert agents.replay().stdout == f"{call.body.decode()}\n"


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", brotli.compress),
        ("zstd", zstandard.compress),
    ],
)
def test_a_compressed_body_is_changed_only_if_it_is_whole_and_has_a_key(coding, compress):
    headers, body = (("Content-Encoding", coding),), compress(ECHO * 9)
    for chunks in [[body], [body[:10], body[10:]]][: 1 + (coding == "gzip")]:
        stored = b"".join(stored_chunks(*chunks, headers=headers))
        assert decompress(stored, headers) == ECHO.replace(KEY, MASKED) * 9
    cut = b"".join(stored_chunks(body[:-1], body[-1:], headers=headers))
    assert decompress(cut, headers).count(b"sorry") == 9
    assert stored_chunks(plain := compress(b"fine"), headers=headers) == [plain]


@pytest.mark.parametrize("size", range(1, len(ECHO)))
def test_at_most_half_of_a_key_that_is_cut_across_chunks_is_stored(size):
    chunks = [ECHO[at : at + size] for at in range(0, len(ECHO), size)]
    stored, half = stored_chunks(*chunks), len(KEY) // 2
    assert list(map(len, stored)) == list(map(len, chunks))
    assert b"".join(stored)[len(b"bad key ") + half :] == MASKED[half:] + b", sorry"


def test_a_chunk_that_only_ends_as_a_key_begins_is_kept():
    assert stored_chunks(b"see sk-0a", b"ther") == [b"see sk-0a", b"ther"]


@pytest.mark.parametrize(("tap", "stored"), [("API", MASKED), (PAGES, KEY)])
def test_a_cookie_that_a_service_sets_is_masked_in_its_body(tap, stored):
    headers = (("Set-Cookie", f"sid={KEY.decode()}; Path=/"),)
    asked = Request(tap=tap, method="GET", target="/")
    *_, chunk = map(
        Scrubber().scrub_entry, [asked, Reply(status=200, headers=headers), Chunk(body=KEY)]
    )
    assert chunk.body == stored


def test_the_cookies_that_a_browser_reports_are_masked():
    params = {
        "headers": {"Cookie": "a=SECRET", "set-cookie": "a=SECRET; Secure\nb=SECRET", "Via": "x"},
        "associatedCookies": [{"cookie": {"name": "a", "value": "SECRET", "domain": "h"}}],
        "bidi": [{"name": "Authorization", "value": {"type": "string", "value": "SECRET"}}],
        "page": {"name": "cookie", "value": "oatmeal", "role": "textbox"},
    }
    body = Scrubber().scrub_entry(Message(by="service", body=json.dumps(params).encode())).body
    assert b"SECRET" not in body
    assert b"oatmeal" in body
    assert json.loads(body)["headers"]["set-cookie"] == "a=REDACTED; Secure\nb=REDACTED"


def test_inline_code_loses_a_quoted_key_and_no_other_argument():
    code = "sorted(books, key=len); Client(url, api_key=os.environ['K'], token='%s')"
    assert Scrubber().scrub_command([code % "SECRET"]) == (code % "REDACTED",)


@pytest.mark.parametrize(
    "name", ["Authentication", "Key", "X-AppKey", "X-API-KEY-V2", "Cf-Access-Jwt-Assertion"]
)
def test_other_names_of_credential_headers(name):
    request = Request(method="GET", target="/", headers=((name, "SECRET"),))
    assert "SECRET" not in repr(Scrubber().scrub_entry(request))


def test_a_parameter_with_brackets_and_a_vendors_key_flag():
    request = Request(method="GET", target="/?api_key[]=SECRET&user%5Bpassword%5D=SECRET")
    assert "SECRET" not in Scrubber().scrub_entry(request).target
    words = "--sort-key", "price", "--minimax-key", "a1" * 12
    assert Scrubber().scrub_command(words) == (*words[:3], "REDACTED".ljust(24, "_"))
