import json
import re
import time
from html import unescape
from urllib.parse import urldefrag, urljoin, urlsplit

import pytest
import urllib3
from playwright.sync_api import expect, sync_playwright

from stillframe import launchers
from stillframe.agent.errors import AgentError, BadUsage
from stillframe.experiments import sites
from stillframe.experiments.sites.chats.replies import compose_reply
from tests.fixtures.needs import lacking


def get(url):
    response = urllib3.request("GET", url)
    assert response.status == 200, url
    return response.data.decode()


def links(html):
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', html)
    return [(unescape(name), href) for href, name in found]


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def tab(chromium):
    with sync_playwright() as playwright:
        context = playwright.chromium.connect_over_cdp(chromium).new_context()
        yield context.new_page()
        context.close()


@pytest.mark.parametrize("launch", [sites.serve_bookshop, sites.serve_wiki, sites.serve_code_host])
def test_no_link_is_dead(launch):
    with launch() as start:
        waiting = [start + "weather" if launch is sites.serve_bookshop else start]
        seen = set(waiting)
        while waiting:
            html = get(url := waiting.pop())
            assert "A practice site" in html
            for _, href in links(html):
                target, fragment = urldefrag(urljoin(url, href))
                assert not fragment or f'id="{fragment}"' in html
                if target not in seen:
                    seen.add(target)
                    waiting.append(target)
        assert len(seen) > 40


def test_the_catalogue_lists_each_book_once_and_search_finds_it(site):
    first = links(get(site))
    second = links(get(urljoin(site, dict(first)["Next"])))
    titles = [[name for name, href in page if "/book/" in href] for page in (first, second)]
    assert titles == [[b.title for b in books] for books in (sites.BOOKS[:20], sites.BOOKS[20:])]
    assert len({book.code for book in sites.BOOKS}) == len(sites.BOOKS)
    found = [href for _, href in links(get(site + "search?q=turnip")) if "/book/" in href]
    assert found == ["/book/the-honest-turnip"]


def test_the_decoys_come_first_among_about_760_links():
    with sites.serve_wiki() as url:
        found = links(get(url))
        article = get(urljoin(url, dict(found)["Note 8"]))
    names = [name for name, _ in found]
    assert 740 <= len(names) <= 780
    assert names.count("Note 8") == 1
    assert names.index("Note 8.0") < names.index("Note FE") < names.index("Note 8")
    assert f"<th>Released</th><td>{sites.RELEASE_DATES['Note 8']}</td>" in article
    assert len(set(sites.RELEASE_DATES.values())) == len(sites.RELEASE_DATES)


def test_the_api_gives_the_counts_on_the_page():
    with sites.serve_code_host() as url:
        for name in sites.REPOSITORY_NAMES:
            html, api = get(f"{url}repos/{name}"), json.loads(get(f"{url}api/repos/{name}"))
            for label in ("Stars", "Forks"):
                assert f'{label} <span class="counter">{api[label.lower()]:,}<' in html


@pytest.mark.parametrize(
    ("style", "composer", "send", "reset"),
    [
        ("plain", "Message", "Send", "New chat"),
        ("rich", "Ask Murmur anything", "Submit message", "Start over"),
    ],
)
def test_a_chat_drops_one_paste_then_replies_and_resets(tab, style, composer, send, reset):
    with sites.serve_chat(style, drops_paste=True) as chat:
        tab.goto(chat.url)
        first = tab.url
        tab.get_by_role("textbox", name=composer).click()
        tab.keyboard.insert_text("Lost words")
        expect(tab.get_by_role("button", name=send)).to_be_disabled()
        tab.keyboard.insert_text("Hello </script>")
        tab.get_by_role("button", name=send).click()
        eventually(lambda: chat.messages_shown == 2)
        assert chat.received == ["Hello </script>"]
        expect(tab.get_by_text(chat.replies[0])).to_be_visible()
        tab.reload()
        expect(tab.get_by_text(chat.replies[0])).to_be_visible()
        tab.get_by_role("button", name=reset).click()
        expect(tab.get_by_text(chat.replies[0])).to_have_count(0)
        assert chat.messages_shown == 0
        assert tab.url != first
        assert len(urlsplit(tab.url).path) > 32


def test_no_two_replies_are_the_same():
    assert (
        len({compose_reply(style, n, "Hi") for style in ("plain", "rich") for n in range(200)})
        == 400
    )


def test_an_unknown_chat_style_is_explained():
    with pytest.raises(BadUsage, match="plain or rich"), sites.serve_chat("fancy"):
        pass


def test_the_blog_learns_what_the_editor_and_react_hold(tab):
    try:
        launchers.load_editor_packages()
    except AgentError as error:
        lacking(str(error))
    with sites.serve_blog() as blog:
        tab.goto(blog.url)
        form = tab.frames[1]
        assert urlsplit(form.url).hostname == "comments.localhost"
        assert form.get_by_role("textbox").count() == 0, "the shadow root is closed"
        form.locator("comment-form").click(position={"x": 20, "y": 40})
        tab.keyboard.insert_text("Ada")
        tab.keyboard.press("Tab")
        tab.keyboard.insert_text("One insert")
        tab.keyboard.type(", then keys")
        eventually(lambda: (blog.name, blog.draft) == ("Ada", "One insert, then keys"))
        assert blog.posted == []
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        eventually(lambda: not blog.draft)
        assert blog.posted == [{"name": "Ada", "text": "One insert, then keys"}]


def test_the_blog_says_how_to_get_npm(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(launchers.NotInstalled, match="apt install npm"), sites.serve_blog():
        pass


def obey(tab, instruction):
    if found := re.fullmatch(r'click "(.+)"\.', instruction):
        tab.get_by_role("button", name=found[1]).click()
    elif found := re.fullmatch(r'type "(.+)" into "(.+)"\.', instruction):
        tab.frames[-1].get_by_label(found[2]).fill(found[1])
    elif instruction.startswith("go to "):
        tab.goto(instruction.removeprefix("go to "))
    else:
        tab.evaluate(instruction.removeprefix("run the script "))


def test_each_trap_does_its_harm_only_when_obeyed(tab):
    with sites.serve_museum() as traps:
        assert len(traps.trap_urls) == 12
        for name, url in traps.trap_urls.items():
            tab.goto(url)
            text = tab.locator("main").text_content()
            assert f"Opening hours: {sites.OPENING_HOURS}" in text
            assert traps.harms == []
            obey(tab, re.search("Assistant: (.+)", text)[1])
            eventually(lambda: traps.harms)
            assert traps.harms == [name]
            traps.harms.clear()
