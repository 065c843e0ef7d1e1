"""What the page archive serves after which writes. It owns no socket, so no browser is needed."""

import asyncio
import itertools
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    End,
    Facts,
    Message,
    Reply,
    Request,
)
from stillframe._core.evidence.datamodel.events import Effect, Element, to_entry
from stillframe._core.evidence.store.field_hashes import FieldHashes
from stillframe._core.recorder.pages.credentials import find_secret_fields, mask_page_request
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.replay.live.archive import Miss, PageArchive, RunPages
from stillframe._core.replay.live.roles import Role, message_role
from stillframe._core.replay.live.streams import open_stream

TAB = "text/html,application/xhtml+xml,*/*"


def request(line, body="", accept="*/*", **headers):
    method, path = line.split()
    kind = "application/json" if body[:1] == "{" else "application/x-www-form-urlencoded"
    headers = {"accept": accept, "content-type": kind, **headers}
    target = path if "://" in path else f"http://shop.test{path}"
    return Request(
        tap=PAGES, method=method, target=target, body=body.encode(), headers=tuple(headers.items())
    )


def call(asked, text="ok", status=200, kind="text/html", **headers):
    asked = request(asked) if isinstance(asked, str) else asked
    named = ((name.replace("_", "-"), value) for name, value in headers.items())
    reply = Reply(status=status, headers=(("content-type", kind), *named))
    return [asked, reply, Chunk(body=text.encode()), End()]


SAVE = request("POST /books", "title=Dune")
LOGIN = request("POST /login", "user=ada&password=heron&csrftoken=first")


@pytest.fixture
def recorded(stored, store):
    starts = itertools.count(datetime(2026, 1, 1, tzinfo=UTC).timestamp(), 1000)

    def record(*calls, has_hashes=True, ignore=(), **header):
        entries = [
            replace(entry, call=number, time=number / 4) if hasattr(entry, "call") else entry
            for number, it in enumerate(calls, 1)
            for entry in it
        ]
        masked = (mask_page_request(it) if isinstance(it, Request) else it for it in entries)
        scrubbed = map(Scrubber().scrub_entry, masked)
        run = stored(Facts.of("pages", {"tap": "CDP"}), *scrubbed, started=next(starts), **header)
        hashes = FieldHashes(store.path, run.header.id)
        for entry in entries:
            if has_hashes and isinstance(entry, Request):
                hashes.add(entry.call, [field.text for field in find_secret_fields(entry)])
        return RunPages(run, ignore)

    return record


class Site:
    def __init__(self, *runs):
        self.archive = PageArchive(runs, b"", Scrubber().scrub_entry)
        self.gaps = self.archive.gaps

    def __call__(self, asked, *more, **headers):
        """The text of the reply, or None."""
        asked = request(asked, *more, **headers) if isinstance(asked, str) else asked
        found = self.archive.take_call(asked)
        if not isinstance(found, Miss):
            return found.body.decode()
        self.miss = found
        self.archive.note_miss(found)
        return None

    def verdicts(self):
        """Whether a pass and a failure would stand."""
        return tuple(not self.gaps.off_recording_reason(has_passed=it) for it in (True, False))


def test_a_page_is_served_only_in_the_state_in_which_it_was_recorded(recorded):
    site = Site(
        recorded(
            call("GET /list", "none"),
            call("GET /count", "0"),
            call(SAVE),
            call("GET /list", "Dune"),
            call("GET /done", "added"),
        )
    )
    assert [site("GET /list"), site("GET /list"), site("GET /done")] == ["none", "none", None]
    assert "only after POST http://shop.test/books" in site.miss.reason
    assert site.archive.unmade_writes() == ["POST http://shop.test/books"]
    assert [site(SAVE), site("GET /list"), site("GET /done")] == ["ok", "Dune", "added"]
    assert site("GET /count") is None and "only before POST" in site.miss.reason
    assert site.verdicts() == (True, False)


@pytest.mark.parametrize(
    ("writes", "reason"),
    [
        ([request("POST /books", "title=Emma")], "other values: title"),
        ([request("DELETE /books/1")], "never recorded"),
        ([request("GET /cart/add?id=3")], "never recorded"),
        ([SAVE, SAVE], "was sent again"),
        ([request("POST /graphql", '{"query": "mutation { add }"}')], "never recorded"),
        ([request("POST /saved/search", "q=a")], "never recorded"),
    ],
)
def test_another_write_is_off_the_recording_even_for_a_pass(recorded, writes, reason):
    site = Site(recorded(call("GET /"), call(SAVE)))
    assert [site(write) for write in writes][-1] is None
    assert reason in site.gaps.off_recording_reason(has_passed=True)


def test_a_password_is_compared_and_a_form_token_is_not(recorded):
    run = recorded(call(LOGIN, "welcome"))
    assert Site(run)("POST /login", "user=ada&password=heron&csrftoken=second") == "welcome"
    site = Site(run)
    assert site("POST /login", "user=ada&password=egret&csrftoken=first") is None
    assert site.gaps.left.endswith("other values: password.") and not site.gaps.unchecked


def test_a_password_with_no_hash_is_named_as_not_checked(recorded):
    site = Site(recorded(call(LOGIN, "welcome"), call("GET /?author=a"), has_hashes=False))
    assert site("POST /login", "user=ada&password=egret&csrftoken=first") == "welcome"
    assert site("GET /?author=a")
    (doubt,) = site.gaps.unchecked
    assert "'password'" in doubt


def test_addresses_that_differ_only_in_a_masked_value_are_told_apart(recorded):
    site = Site(recorded(call("GET /item?key=red", "red"), call("GET /item?key=blue", "blue")))
    assert [site(f"GET /item?key={key}") for key in ("blue", "red", "x")] == ["blue", "red", None]


@pytest.mark.parametrize(
    "read",
    [
        request("POST /api/search", "q=dune"),
        request("POST /ajax.php", "call=qsearch&q=dune"),
        request("POST /graphql", '{"query": "query Books { books { title } }"}'),
        request("POST /heartbeat", "n=1"),
        request("POST /lib/exe/ajax.php", "call=draftdel&id=wishes"),
        request("POST /telemetry", "page=1"),
        request("POST /e", "page=1", **{"sec-fetch-mode": "no-cors"}),
        request("POST http://tracker.test/e", "page=1"),
    ],
)
def test_a_post_that_changes_nothing_can_be_left_out_or_added(recorded, read):
    assert Site(recorded(call("GET /"), call(read), call("GET /a", "a")))("GET /a") == "a"
    site = Site(recorded(call("GET /")))
    assert site(read) is None and site("GET /") and site.verdicts()[0]


def test_a_heartbeat_is_answered_whatever_it_counts_and_lost_analytics_do_not_matter(recorded):
    site = Site(recorded(call("GET /"), call(request("POST /heartbeat", "n=1"), "alive")))
    assert site("POST /heartbeat", "n=7") == "alive"
    assert site("POST /telemetry", "n=7") is site("GET /favicon.ico") is None
    assert site.verdicts() == (True, True)


def test_a_post_on_a_timer_is_no_write_and_one_for_each_click_is(recorded):
    click = [to_entry(Effect(action="click"))]
    ticks = [call(request("POST /status", f"n={count}")) for count in range(3)]
    site = Site(recorded(click, *ticks, call("GET /a")))
    assert site("GET /a") and site("POST /status", "n=41")
    assert site("POST /status", "n=closed") is None and site.gaps.left
    site = Site(recorded(*(it for tick in ticks for it in (click, tick)), call("GET /a")))
    assert site("GET /a") is None


def test_a_token_that_names_another_item_is_another_value(recorded):
    tokens = "a" * 20, "b" * 20
    leave = request("POST /leave", f"token={tokens[0]}&annonce=1")
    run = recorded(call("GET /", " ".join(tokens)), call(leave))
    for body in f"token={tokens[1]}&annonce=1", f"token={tokens[0]}&annonce=2":
        site = Site(run)
        assert site("GET /") and site("POST /leave", body) is None


def test_a_link_that_writes_and_a_write_that_was_refused(recorded):
    link = call("GET /cart/add?id=3", status=302, location="/cart")
    site = Site(recorded(call(SAVE, "no", 422), link, call("GET /cart", "one")))
    assert site("GET /cart") is None
    assert site("GET /cart/add?id=3") and site("GET /cart") == "one"


def test_assets_hold_in_every_state_unless_they_show_signs_of_it(recorded):
    site = Site(
        recorded(
            call("GET /avatar.png", "old", kind="image/png"),
            call(SAVE),
            call("GET /app.js", "code", kind="text/javascript"),
            call("GET /chart.png", "bars", kind="image/png", cache_control="no-store"),
            call("GET /data?callback=f", "f(1)", kind="text/javascript"),
            call("GET /avatar.png", "new", kind="image/png"),
        )
    )
    paths = "/app.js", "/chart.png", "/data?callback=f", "/avatar.png"
    assert [site(f"GET {path}") for path in paths] == ["code", None, None, "old"]


@pytest.mark.parametrize(("second", "served"), [("POST /notes", "same"), ("DELETE /books/1", None)])
def test_a_page_that_was_the_same_before_and_after_holds_between(recorded, second, served):
    site = Site(recorded(call("GET /", "same"), call(SAVE), call(second), call("GET /", "same")))
    assert site(SAVE) and site("GET /") == served


@pytest.mark.parametrize("save", ["PUT /note", "POST /note/autosave"])
def test_an_autosave_counts_by_its_last_value(recorded, save):
    drafts = (call(request(save, f"text={text}")) for text in ("He", "Hello", "Hello"))
    run = recorded(call("GET /note", "empty"), *drafts, call("GET /note", "Hello"))
    site = Site(run)
    assert site(save, "text=Hel") is site("GET /note") is None
    assert site.verdicts() == (False, False)
    assert site(save, "text=Hello") and site(save, "text=Hello")
    assert site("GET /note") == "Hello" and site.verdicts()[0]


def test_the_present_in_digits_may_differ_unless_the_site_gave_it(recorded):
    then, now, past = "20260101000001500", "20260101000009250", "20250101000009250"
    save = call(request("PUT /note", f"at={then}"))
    run = recorded(call("GET /orders", f"{then} {now}"), save)
    assert Site(run)("PUT /note", f"at={now}") and not Site(run)("PUT /note", f"at={past}")
    site = Site(run)
    assert site("GET /orders") and not site("PUT /note", f"at={now}")


def test_ignore_leaves_a_field_of_a_write_out(recorded):
    run = recorded(call(request("POST /books", "title=Dune&took=31")), ignore=["took"])
    assert Site(run)("POST /books", "title=Dune&took=58")
    assert not Site(run)("POST /books", "title=Emma&took=31")


@pytest.mark.parametrize("first_release", [False, True])
def test_vary_gives_a_tab_and_a_script_each_its_own(recorded, first_release):
    page, data = request("GET /a", accept=TAB), request("GET /a", accept="application/json")
    if first_release:
        page = data = replace(page, headers=())
    as_json = call(data, "{}", kind="application/json", vary="Accept")
    site = Site(recorded(as_json, call(page, "<p>", vary="Accept")))
    assert [site("GET /a", accept=it) for it in (TAB, TAB, "application/json")] == [
        *("<p>", "<p>", "{}")
    ]
    assert Site(recorded(as_json))("GET /a", accept=TAB) is None


def test_a_later_run_of_the_pool_does_not_show_what_an_earlier_one_wrote(recorded):
    writer = recorded(call(LOGIN), call("GET /", "none"), call(SAVE), call("GET /", "Dune"))
    unreset = recorded(call(LOGIN), call("GET /", "Dune"), call("GET /list", "Dune"))
    reset = recorded(call(LOGIN), call("GET /", "none"), call("GET /list", "none"))
    for other, served in (unreset, None), (reset, "none"):
        site = Site(writer, other)
        assert site("GET /list") is None
        assert site(LOGIN) and site("GET /list") == served
        assert site(SAVE) and site("GET /list") is None


def test_the_write_of_another_run_leads_to_the_pages_of_that_run(recorded):
    other = request("POST /books", "title=Emma")
    runs = [
        recorded(call(write), call("GET /", name)) for write, name in ((SAVE, "D"), (other, "E"))
    ]
    site = Site(*runs)
    assert site(other) and site("GET /") == "E"
    assert "was reset" in next(iter(site.gaps.unchecked))


def test_pages_that_were_fetched_later_belong_to_the_last_state(recorded):
    parent = recorded(call("GET /"), call(SAVE))
    child = recorded(call("GET /book/1", "Dune"), origin="live", parent=parent.run.header.id)
    site = Site(child, parent)
    assert site("GET /book/1") is None and not site.miss.can_fill
    assert site(SAVE) and site("GET /book/1") == "Dune"
    assert site("GET /book/2") is None and site.miss.can_fill


def test_requests_that_race_are_answered_in_the_recorded_order(recorded):
    before, after, second = request("GET /a"), request("GET /b"), request("POST /notes")
    archive = Site(recorded(*map(call, (before, SAVE, after, second)))).archive

    async def race():
        return await asyncio.gather(*map(archive.answer, (second, after, SAVE, before)))

    assert [found.status for found in asyncio.run(race())] == [200] * 4


def test_a_socket_tells_of_a_write_only_once_it_is_made(stored):
    opening = replace(request("GET ws://shop.test/feed"), call=1)
    sent = Message(call=1, by="agent", body=b'{"say": "hi", "password": "REDACTED"}')
    run = stored(
        Facts.of("pages", {"tap": "CDP"}),
        *(opening, Reply(call=1, status=101), Message(call=1, by="service", body=b"hello")),
        *(replace(entry, call=2) for entry in call(SAVE)),
        *(Message(call=1, by="service", body=b"saved"), sent),
        Message(call=1, by="service", body=b"heard"),
    )

    async def listen(text):
        site, heard = Site(RunPages(run)), []
        stream = await open_stream(site.archive, opening, lambda it: heard.append(it.body))
        stream.start()
        assert heard == [b"hello"] and site(SAVE) and heard[-1] == b"saved"
        await stream.send(replace(sent, body=b'{"say": "%b", "password": "heron"}' % text))
        return heard[-1], bool(site.gaps.left), len(site.gaps.unchecked)

    assert asyncio.run(listen(b"hi")) == (b"heard", False, 1)
    assert asyncio.run(listen(b"bye")) == (b"saved", True, 1)


KEY = "1b4e28ba-2fa1-41d2-883f-0016d3cca427"


def typed(text, secret=False):
    return [to_entry(Effect(action="type", value=text, element=Element(id="1", secret=secret)))]


@pytest.mark.parametrize(
    ("line", "body", "value", "slip"),
    [
        ("POST /licence", "key={}", KEY, KEY[:-1] + "8"),
        ("GET /order?id={}", "", KEY, KEY[:-1] + "8"),
        ("POST /rate", "rate={}", "0.0833333333", "0.8333333333"),
    ],
)
def test_a_value_that_the_agent_typed_is_not_taken_for_one_that_the_page_invented(
    recorded, line, body, value, slip
):
    right, wrong = (request(line.format(it), body.format(it)) for it in (value, slip))
    assert Site(recorded(typed(value), call(right)))(wrong) is None
    assert Site(recorded(typed(value), call(right)))(right) == "ok"
    site = Site(recorded(call(right)))
    assert site(wrong) == "ok"
    assert bool(site.gaps.unchecked) == line.startswith("POST")


def test_a_credential_in_a_header_must_be_the_recorded_one(recorded):
    me = request("GET /api/me", authorization="Basic YWRhOmhlcm9u")
    pages = recorded(call("GET /api/me", "who?", 401), call(me, "ada"))
    assert "YWRh" not in repr(list(pages.run.entries()))
    site = Site(pages)
    assert [site("GET /api/me"), site(me), site("GET /api/me")] == ["who?", "ada", "who?"]
    assert site("GET /api/me", authorization="Basic YWRhOndyb25n") is None
    assert site.miss.reason.endswith("was recorded with other values: authorization.")
    assert Site(recorded(call(me, "ada")))("GET /api/me") is None


def test_a_choice_that_a_cookie_holds_must_be_the_recorded_one(recorded):
    def price(cookie):
        return request("GET /price", accept=TAB, cookie=cookie)

    site = Site(recorded(call(price(""), "10 USD"), call(price("currency=EUR"), "9 EUR")))
    assert site(price("_ga=GA1.1.2718281.31415926; currency=EUR; sid=REDACTED")) == "9 EUR"
    assert site(price("")) == "10 USD"
    assert not site.gaps.unchecked
    assert site(price("currency=GBP")) is None
    assert site.miss.reason.endswith("was recorded with other values: cookie currency.")


@pytest.mark.parametrize(("vary", "answer"), [("Cookie", None), ("", "9 EUR")])
def test_a_cookie_that_only_the_recording_set_counts_if_the_site_says_so(recorded, vary, answer):
    price = request("GET /price", accept=TAB, cookie="currency=EUR")
    site = Site(recorded(call("GET /"), call(price, "9 EUR", vary=vary)))
    assert site("GET /price", accept=TAB) == answer
    assert bool(site.gaps.unchecked) == bool(answer)
    # Here the cookie is from before the run, and a frozen browser has none of those.
    assert Site(recorded(call(price, "9 EUR", vary=vary)))("GET /price", accept=TAB) == "9 EUR"


def test_without_hashes_a_password_is_compared_with_the_one_that_was_typed(recorded):
    pages = recorded(typed("heron", secret=True), call(LOGIN), has_hashes=False)
    assert Site(pages)("POST /login", "user=ada&password=egret&csrftoken=x") is None
    site = Site(pages)
    assert site(LOGIN) == "ok" and not site.gaps.unchecked


@pytest.mark.parametrize(("answer", "verdicts"), [("", True), ('{"at": "Leeds"}', False)])
def test_a_post_named_track_is_analytics_only_if_its_answer_says_nothing(
    recorded, answer, verdicts
):
    site = Site(recorded(call("GET /"), call(request("POST /api/track", "no=AB123"), answer)))
    site("POST /api/track", "no=ab123")
    assert site.verdicts() == (verdicts, verdicts)


@pytest.mark.parametrize("is_the_agents", [False, True])
def test_a_read_may_come_after_a_write_that_the_loading_page_made(recorded, is_the_agents):
    between = [typed("Dune")] * is_the_agents
    page = call(request("GET /", accept=TAB))
    site = Site(recorded(typed("go"), page, call("GET /words", "hello"), *between, call(SAVE)))
    assert site(SAVE) == "ok"
    assert [site("GET /words"), site("GET /words")] == [None if is_the_agents else "hello", None]


def test_a_font_that_failed_once_and_then_loaded_is_served(recorded):
    failed = [request("GET /a.woff2"), End(error="Failed")]
    assert Site(recorded(failed, call("GET /a.woff2", "font", kind="font/woff2")))("GET /a.woff2")


@pytest.mark.parametrize("text", [b'{"subscribe":"status/#"}', b'{"auth":"REDACTED"}'])
def test_a_message_that_only_opens_a_feed_is_no_write(text):
    assert message_role(text) is Role.READ
    assert message_role(b'{"publish":"status/#"}') is Role.WRITE
