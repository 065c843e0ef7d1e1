"""A few small pages for real browsers, served on loopback."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUIET_CHROMIUM = [
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
"""Flags for a Chromium that another program starts. It reaches nothing but loopback."""
PAGES = {
    "/": """<title>Shop</title><h1>Welcome</h1><script>var unseen = 1</script>
        <a href="/travel"><span>Travel</span> books</a>
        <label>Email <input id="email" type="text"></label>
        <label>Password <input id="pass" type="password"></label>
        <select id="size" aria-label="Size"><option>Small</option><option>Large</option></select>
        <button id="buy" onclick="this.dataset.done = 1">Buy now</button>
        <div style="height: 3000px"></div><button id="far">Far down</button>""",
    "/travel": "<title>Travel</title><h1>Travel books</h1><p>Price: £45.17</p>",
    "/form": '<title>Search</title><form action="/travel"><input name="q"></form>',
    "/shadow": """<title>Chat</title><h1>Harbour</h1><script>var unseen = 1</script>
        <div><template shadowrootmode="open"><p>At nine</p><button>Send</button></template></div>
        <div role="textbox" aria-label="Message" contenteditable></div>""",
    # Another host name makes it another site, which Chromium gives a target of its own.
    "/framed": '<title>Framed</title><iframe src="http://localhost:{port}/"></iframe>',
}


class _Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        page = PAGES.get(self.path, "").replace("{port}", str(self.server.server_port))
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"<!doctype html>{page}".encode())

    def log_message(self, *_):
        pass


@contextmanager
def served():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Pages) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
