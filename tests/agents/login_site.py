"""A site with one account. It can also serve MiniWoB's pages."""

import mimetypes
from urllib.parse import parse_qsl

from tests.agents.server import CountingServer, Handler

USERNAME, PASSWORD = "ada", "plum-Harbour-71"
GREETING = f"Welcome back, {USERNAME}"
COOKIE = "session=5f1c09be7a3d4e62"

# Each control has a fixed place, for the agent that clicks on points.
CENTRES = {"Username": (200, 115), "Password": (200, 165), "Log in": (200, 215)}
LOGIN_PAGE = """<!doctype html>
<title>Members</title>
<link rel="icon" href="data:,">
<style>
  label, input, button { position: absolute; height: 30px; box-sizing: border-box }
  input, button { left: 100px; width: 200px }
</style>
<h1>Members</h1>
<form method="post" action="/login">
  <label for="username" style="top: 100px">Username</label>
  <input id="username" name="username" style="top: 100px">
  <label for="password" style="top: 150px">Password</label>
  <input id="password" name="password" type="password" style="top: 150px">
  <button style="top: 200px">Log in</button>
</form>
"""
ACCOUNT_PAGE = f"""<!doctype html>
<title>{GREETING}</title>
<link rel="icon" href="data:,">
<h1 id="greeting">{GREETING}</h1>
<a href="/">Back to the start</a>
"""
HTML = {"Content-Type": "text/html; charset=utf-8"}


class LoginSite(CountingServer):
    def __init__(self, port=0):
        super().__init__(_Pages, port)
        self.logins = 0
        self.files = {}
        """Further paths to serve, and the file for each."""


class _Pages(Handler):
    def do_GET(self):
        if self.path == "/":
            self.send(200, LOGIN_PAGE.encode(), HTML)
        elif self.path == "/account" and COOKIE in self.headers.get("Cookie", ""):
            self.send(200, ACCOUNT_PAGE.encode(), HTML)
        elif file := self.server.files.get(self.path):
            kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
            self.send(200, file.read_bytes(), {"Content-Type": kind})
        else:
            self.send(404)

    def do_POST(self):
        form = dict(parse_qsl(self.body.decode()))
        if self.path == "/login" and form == {"username": USERNAME, "password": PASSWORD}:
            self.server.logins += 1
            self.send(303, headers={"Location": "/account", "Set-Cookie": f"{COOKIE}; HttpOnly"})
        else:
            self.send(403, b"Wrong username or password.", HTML)
