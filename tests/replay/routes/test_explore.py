"""`record --explore`, with a real Chromium and a scripted model."""

import json

from aiohttp import web

from stillframe import exploration_of, launchers
from tests.replay.live.test_frozen_pages import PLAYWRIGHT

SESSION = "9f31c07be2d64a55"
SIGN_IN = "run await (await fetch('/login', {method: 'POST'})).status"


def members_site(walks, pages, is_valid=lambda: True):
    """Its pages are only for who has made a POST to /login."""

    async def login(_):
        response = web.Response(text="in")
        response.set_cookie("member_session", SESSION, httponly=True)
        return response

    def guarded(html):
        async def show(request):
            is_member = request.cookies.get("member_session") == SESSION and is_valid()
            text = html if is_member else "<h1>Sign in</h1><a href=/home>Home</a>"
            return web.Response(text=text, content_type="text/html")

        return show

    return walks.site({"/login": login} | {path: guarded(html) for path, html in pages.items()})


def test_it_reads_as_the_user_and_sends_only_harmless_gets_once_the_browser_has_closed(walks):
    other = walks.site({})
    pages = {
        "/home": f"""<h1>Home</h1><a href=/near>Near</a><a href=/bye>Log out</a>
          <a href=/books/3/delete>3</a><a href=/jump>Jump</a><a href={other.url}>Elsewhere</a>
          <a href=/private>Private</a>""",
        "/near": """<h1>Near</h1><img src=/cart/add/3><script>
          fetch('/seen', {method: 'POST'}); navigator.sendBeacon('/seen');
          new WebSocket(`ws://${location.host}/socket`);
          fetch('/data').then(() => document.body.insertAdjacentHTML(
            'beforeend', '<a href=/far>Far</a>'))</script>""",
        "/jump": "<script>location = '/logout'</script>",
        "/far": "<h1>Far</h1><a href=/farther>Farther</a>",
        "/data": "1",
        "/robots.txt": "",
    }
    site = members_site(walks, pages)
    guarded = site.handler

    @site.handles
    async def with_robots(request):
        is_robots = request.path == "/robots.txt"
        rules = web.Response(text="User-agent: *\nDisallow: /private")
        return rules if is_robots else await guarded(request)

    env = {"BROWSER": launchers.requirements.CHROMIUM.find()}
    route = ["run fetch('/login', {method: 'POST'}).then(it => it.status)", "click Home"]
    flags = "--pages", "--explore", 2, "--json"
    options = {"source": PLAYWRIGHT, "browser": False, "env": env}
    done = walks.record(f"{site.url}/home", [*route, "done"], *flags, **options)
    assert "The agent's cookies are sent" in done.stderr
    explored = json.loads(done.stderr.splitlines()[-1])["runs"][0]["explored"]
    assert (explored["pages"], explored["stopped"]) == (3, None)
    assert explored["avoided"][f"{site.url}/bye"] == "signs out"
    asked = {f"{it.method} {it.path}" for it in site.requests} - {"GET /favicon.ico"}
    reads = "/home", "/robots.txt", "/near", "/data", "/jump", "/far"
    assert asked == {"POST /login", *(f"GET {path}" for path in reads)} and not other.requests
    assert SESSION not in walks.cli("show", "last", "--raw").stdout


def test_explored_pages_belong_after_the_last_write_and_the_limit_is_told(walks, store):
    async def set_basket(_):
        return web.Response(headers={"Set-Cookie": "explored_basket=One"})

    async def show_basket(request):
        text = f"<h1>{request.cookies.get('explored_basket')} book</h1>"
        return web.Response(text=text, content_type="text/html")

    home = "<h1>Home</h1><a href=/list>List</a><a href=/b>B</a>"
    site = walks.site({"/": home, "/save": set_basket, "/list": show_basket})
    save = "run await (await fetch('/save', {method: 'POST'})).status"
    flags = "--pages", "--explore", 1, "--explore-limit", 1, "--name", "saved"
    assert "1 link left" in walks.record(site.url, [save, "done"], *flags).stderr
    site.stop()
    assert exploration_of(store.find("saved")[0]).pages == 1
    assert "One book" in walks.live("saved", [save, "click List", "done"]).stdout
    left = walks.live("saved", ["click List", "done"], code=1).report["left"]
    assert "recorded only after POST" in left


def test_a_cookie_that_one_explored_page_sets_is_not_sent_for_the_next(walks):
    async def greet(request):
        text = f"<h1>View {request.cookies.get('view', 'unset')}</h1>"
        return web.Response(text=text, content_type="text/html", headers={"Vary": "Cookie"})

    home = "<h1>Home</h1><a href=/a>A</a><a href=/b>B</a>"
    setter = "<script>document.cookie = 'view=thumbs'</script>"
    site = walks.site({"/": home, "/a": setter, "/b": greet})
    walks.record(site.url, ["done"], "--pages", "--explore", 1, "--name", "near")
    site.stop()
    assert "View unset" in walks.live("near", ["click B", "done"]).stdout


def test_nothing_is_kept_from_after_the_session_was_lost(walks, store):
    pages = {"/home": "<h1>Home</h1><a href=/a>A</a><a href=/b>B</a>", "/a": "a", "/b": "b"}
    site = members_site(walks, pages, lambda: "/a" not in [it.path for it in site.requests])
    walks.record(f"{site.url}/home", [SIGN_IN, "click Home", "done"], "--pages", "--explore", 1)
    explored = exploration_of(store.find("last")[0])
    assert explored.pages == 0 and "no longer shows a visited page" in explored.stopped


def test_it_needs_pages(cli):
    assert "Add --pages" in cli("record", "--explore", 1, "--", "true", code=2).stderr
