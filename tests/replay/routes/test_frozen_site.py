"""`pages` and `serve`, on recorded runs and on imported archives."""

import json
import signal
import zipfile
from hashlib import sha256

from aiohttp import web
from warcio.archiveiterator import ArchiveIterator

from stillframe import serve
from tests.fixtures.devtools import own_tab


def names_on(tab):
    return [name for _, name, _ in tab.see()]


def evaluate(tab, script):
    done = tab.call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
    return done["result"].get("value")


def test_pages_tells_what_matches_what_differs_and_what_was_not_checked(walks):
    async def stock(_):
        return web.Response(text="Seventeen copies remain in the warehouse at Leeds. " * 40)

    # It asks for something that depends on the browser's profile, which is not the frozen one.
    script = """const got = new XMLHttpRequest(); got.open('GET', '/stock?of=' + localStorage.of,
      false); got.send(); document.write(got.responseText)"""
    site = walks.site(
        {
            "/": "<h1>Home</h1><p>Books of all kinds</p><a href=/a>A</a><iframe src=/ad></iframe>",
            "/ad": "<p>Offer",
            "/a": f"<h1>A</h1><script>{script}</script>",
            "/stock": stock,
        }
    )
    route = ["run localStorage.of = 'dune'", "click A", "done"]
    walks.record(site.url, route, "--pages", "--stills")
    site.stop()
    report = walks.cli.json("pages", "last", code=1)
    home, frame, lacking = report["pages"]
    assert (home["verdict"], home["text"]) == ("matches", 1) and home["picture"] > 0.9
    assert (frame["verdict"], frame["text"], frame["picture"]) == ("not checked", None, None)
    assert lacking["verdict"] == "differs" and "warehouse" in lacking["lost_words"]
    assert lacking["picture"] < 0.5 and f"GET {site.url}/stock?of=undefined" in lacking["missing"]


def test_a_run_goes_out_as_wacz_and_comes_back_as_a_site_that_is_served(walks):
    pages = {"/": "<title>Shop</title><h1>Home</h1><a href=/a?x=1>A</a>", "/a": "<h1>A</h1>"}
    site = walks.site(pages)
    walks.record(site.url, ["click A", "done"], "--pages")
    site.stop()
    walks.cli("export", "last", "--as", "wacz", "--out", "shop.wacz")
    with zipfile.ZipFile(walks.cli.folder / "shop.wacz") as package:
        for resource in json.loads(package.read("datapackage.json"))["resources"]:
            data = package.read(resource["path"])
            assert resource["hash"] == f"sha256:{sha256(data).hexdigest()}"
        assert json.loads(package.read("pages/pages.jsonl").splitlines()[1])["title"] == "Shop"
        lines = package.read("indexes/index.cdx").decode().splitlines()
        [line] = [it for it in lines if it.startswith(f"1,0,0,127:{site.port})/a?x=1 ")]
        with package.open("archive/data.warc.gz") as warc:
            warc.seek(int(json.loads(line.split(" ", 2)[2])["offset"]))
            record = next(ArchiveIterator(warc, check_digests="raise"))
            assert record.content_stream().read() == b"<h1>A</h1>"

    assert "1 run" in walks.cli("import", "shop.wacz").stdout
    with walks.cli.start("serve", "shop", "--json") as server:
        try:
            served = json.loads(server.stdout.readline())
            with own_tab(served["url"]) as tab:
                assert tab.other_page() == served["pages"][0] == f"{site.url}/"
                tab.load(f"{site.url}/a?x=1")
                assert "A" in names_on(tab)
                assert "errorText" in tab.call("Page.navigate", url=f"{site.url}/b")
        finally:
            server.send_signal(signal.SIGTERM)
        last_line = server.communicate()[1].splitlines()[-1]
    assert server.returncode == 0 and "/b was never recorded" in json.loads(last_line)["left"]


def test_a_port_that_is_taken_is_refused(cli, service):
    assert "Give another" in cli("serve", "last", "--port", service.port, code=2).stderr


def test_a_har_has_its_state_and_its_password_and_no_blank_page_for_a_missing_body(
    chromium, tmp_path
):
    def entry(second, path, text, form=None):
        request = {"method": "POST" if form else "GET", "url": f"https://shop.test{path}"}
        if form:
            kind = {"name": "Content-Type", "value": "text/plain;charset=UTF-8"}
            request |= {"postData": {"text": form}, "headers": [kind]}
        headers = [{"name": "Content-Type", "value": "text/html"}]
        response = {"status": 200, "headers": headers, "content": {"size": 9, "text": text}}
        when = f"2025-01-01T00:00:0{second}Z"
        return {"startedDateTime": when, "time": 5, "request": request, "response": response}

    asking = entry(1, "", "{}", form='{"messages": [{"role": "user", "content": "Next?"}]}')
    asking["request"]["url"] = "https://model.shop.test/v1/chat/completions"
    asking["response"]["headers"] = []
    entries = [
        entry(0, "/", "<h1>Home</h1>"),
        entry(1, "/omitted", ""),
        asking,
        entry(2, "/login", "welcome", form="user=ada&password=right"),
        entry(3, "/mine", "orders"),
    ]
    (har := tmp_path / "shop.har").write_text(json.dumps({"log": {"entries": entries}}))
    with serve(har, store=tmp_path / "store") as site, own_tab(site.url) as tab:
        tab.load(site.pages[0])

        def fetch(path, password=None):
            body = f"user=ada&password={password}"
            options = json.dumps({"method": "POST", "body": body} if password else {})
            return evaluate(tab, f"fetch('{path}', {options}).then(it => it.text(), () => 'no')")

        assert fetch("/omitted") == fetch("/login", "wrong") == "no"
        assert "other values: password" in site.left
        assert (fetch("/login", "right"), fetch("/mine")) == ("welcome", "orders")
