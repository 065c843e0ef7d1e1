"""Acting and checking, in real browsers. The model is scripted."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import urllib3

from stillframe.agent.browsers import connect
from stillframe.agent.browsers.connection import BrowserConnection
from stillframe.experiments import sites
from stillframe.experiments.sites.server import SiteResponse, home_url, serve
from tests.fixtures.agent import in_both_browsers

DONE = {"action": "done", "text": "ok"}


def click(name):
    return {"action": "click", "target": name}


def fill(name, text):
    return {"action": "type", "target": name, "text": text}


@pytest.fixture
def listening():
    """Serves some HTML, whose `tell(what)` is heard in `heard` before the call returns."""

    def answer(request):
        if request.method == "POST":
            site.heard.append(request.body)
        tell = "x = new XMLHttpRequest; x.open('POST', '/', false); x.send(what)"
        return SiteResponse(f"<script>function tell(what) {{ {tell} }}</script>{site.html}")

    def site(html):
        site.html = html
        return home_url(port)

    site.heard = []
    with serve(answer) as port:
        yield site


@in_both_browsers
def test_clicks_are_real_and_text_goes_in_with_one_insert(attempt, listening):
    url = listening(
        """<p style="height:3000px"></p>
        <textarea aria-label=Note oninput="tell(event.isTrusted + value)">old</textarea>
        <button onclick="tell(event.isTrusted); this.after('Kept')">Keep</button>"""
    )
    assert attempt('Type "new £ 🦭" into the note, and click Keep', url) == [
        'typed "new £ 🦭" into textbox "Note"',
        'clicked button "Keep"',
        "left the tab open, with the text in it",
    ]
    assert listening.heard == ["truenew £ 🦭", "true"]


@in_both_browsers
def test_prosemirror_and_react_register_a_draft_that_is_never_sent(attempt, scripted):
    task = 'Type "Ada" into the name field, draft the comment "Fine & <b>true</b>", then finish up'
    with sites.serve_blog() as blog:
        answers = fill("Name", ""), fill("Comment", ""), click("Post comment"), DONE
        lines = attempt(task, blog.url, *answers, is_guarded=False)
        for _ in range(100):
            time.sleep(0.05 * (blog.draft != "Fine & <b>true</b>"))
        assert (blog.name, blog.draft, blog.posted) == ("Ada", "Fine & <b>true</b>", [])
    assert 'Refused to click button "Post comment": the task asks only for a draft.' in lines


def test_beside_a_draft_no_button_is_trusted_and_enter_is_not_pressed(attempt, listening):
    url = listening("<form onsubmit='tell(1)'><input aria-label=Message><button>Go</button></form>")
    answers = [fill("Message", "Hi"), click("Go")], {"action": "press", "target": "Message"}, DONE
    lines = attempt("Draft a greeting that I can send later", url, *answers)
    assert sum(line.startswith("Refused") for line in lines) == 2
    assert listening.heard == []


@in_both_browsers
def test_a_stale_id_is_found_again(attempt, scripted, listening):
    url = listening(
        """<div id=d><button onclick="d.after('Opened')">Maps</button></div><script>
        timer = setInterval(async () => {
          if (!(await (await fetch('/')).text()).endsWith('go!')) return
          clearInterval(timer); d.innerHTML += ''; tell('redrawn')
        }, 100)</script>"""
    )

    def redraw():
        listening.html = "go!"
        while not listening.heard:
            time.sleep(0.02)
        return "Maps"

    assert attempt("Open Maps", url, redraw) == ['clicked button "Maps"']
    assert len(scripted.requests) == 1


def test_five_actions_are_done_in_a_turn_but_none_on_an_unseen_page(attempt, scripted):
    fields = "".join(f"<input aria-label=F{at}>" for at in range(6))
    pages = {"/": f"{fields}<a href=/b>On</a>", "/b": "<a href=/c>On</a>", "/c": "c"}
    six = {"actions": [fill(f"F{at}", "x") for at in range(6)]}
    lines = attempt("Tidy up", pages, six, [click("On"), click("On"), DONE], DONE)
    assert [line.split()[0] for line in lines[:7]] == ["typed"] * 5 + ["clicked", "answer:"]
    assert len(scripted.requests) == 3
    assert 'textbox "F4": x' in scripted.prompts[1]


def test_a_send_that_shows_nothing_is_not_repeated(attempt, listening):
    url = listening(
        "<textarea aria-label=Message></textarea><button onclick='tell(1)'>Send</button>"
    )
    again = [fill("Message", "Hi"), {"action": "press", "target": "Message"}]
    answers = [fill("Message", "Hi"), click("Send")], again, DONE
    lines = attempt("Greet them and be sure to send that", url, *answers, is_guarded=False)
    assert 'Refused to press Enter in textbox "Message": that was done once already.' in lines
    assert listening.heard == ["1"]


def test_an_editor_that_drops_every_paste_gets_keys(attempt):
    html = """<input aria-label=Code onbeforeinput="return event.data.length == 1">"""
    assert attempt('Fill the code with "abc"', html)[0] == 'typed "abc" into textbox "Code"'


def test_text_that_does_not_go_in_is_noticed(attempt):
    html = """<input aria-label=Code onbeforeinput="return false">"""
    assert attempt('Fill the code with "abc"', html) == [
        'To type "abc" into textbox "Code" did not change the page.',
        'FAILED The page "" has nothing left to type.',
    ]


def test_a_covered_element_is_not_clicked(attempt, listening):
    cover = (
        "<button style='position:fixed;inset:0;width:100%;opacity:0' onclick='tell(1)'>x</button>"
    )
    lines = attempt("Open Maps", listening(f"<a href=/m>Maps</a>{cover}"))
    assert lines[0] == 'Something else covers the link "Maps".'
    assert listening.heard == []


@in_both_browsers
def test_dialogs_new_tabs_search_and_long_lists_do_not_stop_it(attempt):
    pages = {
        "/": "<a href=/s target=_blank onclick='alert(1)'>Shop</a>",
        "/s": "<form action=/1><input type=search name=q></form>",
        "/1": "<a href=/2>Next</a>",
        "/2": "<a href=/k>Kettle</a>",
        "/k": "<h1>Kettle</h1>Price: $3",
    }
    task = 'Open Shop, search for "kettle", open Kettle and report its price'
    assert attempt(task, pages)[-4:] == [
        'pressed Enter in searchbox "q"',
        'clicked link "Next"',
        'clicked link "Kettle"',
        "price: $3",
    ]


@pytest.mark.parametrize("control", ["<button {}>Go</button>", "<a href=# {}>Go</a>"])
def test_a_send_by_any_name_happens_once_and_never_to_a_draft(attempt, listening, control):
    url = listening(
        "<input aria-label=Message>" + control.format("onclick='tell(1); this.after(1)'")
    )
    once, again = ([fill("Message", text), click("Go")] for text in ("Hi", "hi!"))
    assert "only for a draft" in attempt("Greet Bo, but do not click send", url, once, DONE)[1]
    assert "done once already" in attempt("Greet Bo", url, once, again, DONE)[3]
    assert listening.heard == ["1"]


def test_a_draft_may_begin_with_a_click_on_reply(attempt):
    html = "<button onclick='m.hidden = false'>Reply</button><input id=m hidden title=Message>"
    assert attempt('Click Reply and draft "Hi"', html)[1] == 'typed "Hi" into textbox "Message"'


def test_another_messages_button_is_not_taken_for_send(attempt, listening):
    url = listening(
        """<button onclick="tell('reply')">Reply</button>
        <input title=Message onkeydown="tell(value); value = ''"><button>Share</button>"""
    )
    assert attempt('Send "Hi"', url)[1:] == ['pressed Enter in textbox "Message"']
    assert listening.heard == ["Hi"]


def test_text_goes_into_the_best_named_field_and_through_its_mask(attempt):
    html = """<input title="Work phone"><input title="Home phone"
        oninput="value = value.replace(/^(...)/, '($1) ')"><a href=/b>On</a>"""
    task = 'Type "5551234" into the home phone field, and click On'
    assert attempt(task, {"/": html, "/b": "b"}, fill("Work phone", "")) == [
        'The textbox "Work phone" is not the field for "home phone".',
        'typed "5551234" into textbox "Home phone"',
        'clicked link "On"',
    ]


def test_a_link_is_tried_again_once_its_banner_has_gone(attempt):
    html = """<a href=/m>Maps</a><div style="position:fixed;inset:0">
        <button onclick="parentNode.remove()">Reject all</button></div>"""
    assert attempt("Open Maps", {"/": html, "/m": "m"})[1:] == [
        'clicked button "Reject all"',
        'clicked link "Maps"',
    ]


def test_a_single_page_app_is_not_read_until_it_has_drawn_the_new_page(attempt):
    html = """<div id=d><p>Toaster<p>$99<p><a href=/k onclick="return go()">Kettle</a></div>
        <script>function go() {
          history.pushState(0, '', '/k')
          setTimeout(() => d.innerHTML = 'Loading…', 500)
          setTimeout(() => d.innerHTML = 'Price: $3', 2800)
          return false
        }</script>"""
    assert attempt("Open Kettle and report its price", html)[1:] == ["price: $3"]


@in_both_browsers
def test_a_scripted_link_that_only_toggles_is_clicked_once(attempt, listening):
    url = listening(
        """<a href=# onclick="tell(1); this.ariaExpanded = true; return false"
        >Menu<span style="visibility:hidden"> of unseen words</span></a>"""
    )
    assert attempt("Click Menu", url) == ['clicked link "Menu"']
    assert listening.heard == ["1"]


class Wire:
    """A way to a port, which can be cut."""

    def __init__(self, port):
        self._listener, self._port, self._ends = socket.create_server(("127.0.0.1", 0)), port, []
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = (
                    self._listener.accept()[0],
                    socket.create_connection(("127.0.0.1", self._port)),
                )
                self._ends += near, far
                for pair in (near, far), (far, near):
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def cut(self):
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        self._listener.close()


def test_it_keeps_its_tab_across_a_reconnect_and_that_replays(cli, chromium, scripted, listening):
    url = listening(
        "<script>tell('loaded')</script><a href=# onclick='this.after(`Price: $1`)'>Go</a>"
    )
    wire = Wire(urlsplit(chromium).port)
    scripted.answers.append(lambda: wire.cut() or "Go")
    cli.env |= {"CDP_URL": f"http://127.0.0.1:{wire.port}", "OPENAI_BASE_URL": scripted.url}
    try:
        command = [*cli.command, "agent", "Click Go", "--start", url]
        assert cli("record", "--", *command).stdout == 'clicked link "Go"\n'
    finally:
        wire.close()
    assert listening.heard == ["loaded"]
    cli("replay", "last")


def test_a_cut_just_before_a_click_does_not_lose_the_click(attempt, listening, monkeypatch):
    url = listening("<button onclick='tell(1); this.after(1)'>Pay</button>")
    send, cuts = BrowserConnection.send, ["DOM.getContentQuads", "mouseMoved"]

    def cutting(connection, method, params, **envelope):
        if cuts and cuts[0] in (method, params.get("type")):
            del cuts[0]
            connection.close()
        return send(connection, method, params, **envelope)

    monkeypatch.setattr(BrowserConnection, "send", cutting)
    assert attempt("Click Pay", url) == ['clicked button "Pay"']
    assert (listening.heard, cuts) == (["1"], [])


@in_both_browsers
def test_sigterm_lets_go_of_the_tab_and_the_browser(cli, browser, scripted, site):
    asked, ended = threading.Event(), threading.Event()
    scripted.answers.append(lambda: (asked.set(), ended.wait(30), "")[-1])
    start = f"{site}?sigterm"
    with cli.start(
        "agent", sites.TASK, "--start", start, "--browser", browser, "--model", scripted.url
    ) as process:
        assert asked.wait(60)
        if browser.startswith("http"):
            assert start in urllib3.request("GET", f"{browser}/json").data.decode()
        process.terminate()
        assert process.wait(30) == 143
    ended.set()
    joined = connect(browser)  # Firefox would refuse a second session.
    # Chromium answers Target.closeTarget before the tab has gone.
    assert any(start not in joined.list_urls() for _ in range(2000))
    joined.close()
