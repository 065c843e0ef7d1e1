import json

import pytest
from aiohttp import web

from evidence.entries import Message
from redact.credentials import Scrubber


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
    assert "SECRET" not in " ".join(Scrubber().command(words))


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
    assert Scrubber().command(words) == words


def test_the_cookies_that_a_browser_reports_are_masked():
    params = {
        "headers": {"Cookie": "a=SECRET", "set-cookie": "a=SECRET; Secure\nb=SECRET", "Via": "x"},
        "associatedCookies": [{"cookie": {"name": "a", "value": "SECRET", "domain": "h"}}],
        "bidi": [{"name": "Authorization", "value": {"type": "string", "value": "SECRET"}}],
        "page": {"name": "cookie", "value": "oatmeal", "role": "textbox"},
    }
    body = Scrubber().entry(Message(by="service", body=json.dumps(params).encode())).body
    assert b"SECRET" not in body
    assert b"oatmeal" in body
    assert json.loads(body)["headers"]["set-cookie"] == "a=REDACTED; Secure\nb=REDACTED"


def test_inline_code_loses_a_quoted_key_and_no_other_argument():
    code = "sorted(books, key=len); Client(url, api_key=os.environ['K'], token='%s')"
    assert Scrubber().command([code % "SECRET"]) == (code % "REDACTED",)
