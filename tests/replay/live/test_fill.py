"""`replay --live --fill`, with a real Chromium and a scripted model."""

from aiohttp import web

HOME = "<h1>Home</h1><a href=/a>A</a><a href=/a/delete>Bin</a><a href=/mine>Mine</a>"
SAVE = "run await (await fetch('/save', {method: 'POST', body: 'title=Dune'})).status"


async def to_login(_):
    raise web.HTTPFound("/login")


def test_a_missing_page_is_fetched_once_and_kept_for_later_runs(walks):
    pages = {"/": HOME, "/a": "<h1>A</h1><script src=/a.js></script>", "/mine": to_login}
    site = walks.site(pages | {"/a.js": "document.write('<p>from a script')"})
    walks.record(site.url, ["done"], "--pages", "--name", "home")
    site.requests.clear()
    unsafe = [
        "run await fetch('/a/delete').catch(String)",
        "run await fetch('/mine').catch(String)",
    ]
    done = walks.live("home", [*unsafe, "click A", "done"], "--fill")
    assert "from a script" in done.stdout
    assert done.report["filled"] == [f"GET {site.url}/a", f"GET {site.url}/a.js"]
    assert [it.path for it in site.requests] == ["/", "/mine", "/a", "/a.js"]
    assert "Filled from the live site" in walks.cli("show", "home-live").stdout
    site.stop()
    later = walks.live("home", ["click A", "done"])
    assert "from a script" in later.stdout and not later.report["filled"]


def test_only_a_site_in_the_same_state_is_read_and_it_is_never_written_to(walks):
    books = []

    async def save(_):
        books.append("Dune")
        return web.Response()

    async def home(_):
        return web.Response(text=HOME + " ".join(books), content_type="text/html")

    site = walks.site({"/": home, "/save": save, "/a": "<h1>A</h1>"})
    route = [SAVE, "run await (await fetch('/')).status"]
    walks.record(site.url, [*route, "done"], "--pages", "--name", "saved")
    site.requests.clear()
    left = walks.live("saved", ["click A", "done"], "--fill", code=1).report["left"]
    assert "has had other writes" in left and not site.requests
    books.clear()
    left = walks.live("saved", [*route, "click A", "done"], "--fill", code=1).report["left"]
    assert "is not as it was recorded" in left
    books.append("Dune")
    assert walks.live("saved", [*route, "click A", "done"], "--fill").report["filled"]
    assert {it.method for it in site.requests} == {"GET"}


def test_the_site_of_a_run_from_elsewhere_must_be_named(walks, store):
    site = walks.site({"/": HOME, "/a": "<h1>A</h1>"})
    walks.record(site.url, ["done"], "--pages", "--name", "home")
    command = store.find("home")[0].header.command
    walks.cli("pull", store.path, "home", "--store", "theirs")
    site.requests.clear()
    live = "replay", "home", "--store", "theirs", f"--live=API={walks.model('click A', 'done').url}"
    assert "--fill-from" in walks.cli(*live, "--fill", "--", *command, code=2).stderr
    assert not site.requests
    assert walks.cli(*live, "--fill-from", site.url, "--", *command).stdout == "A\n"
