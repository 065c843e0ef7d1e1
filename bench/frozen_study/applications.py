"""Real applications on loopback. Each start is on fresh data, with no update check or telemetry."""

import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from hashlib import md5
from pathlib import Path
from typing import NamedTuple

from bench.frozen_study.catalogue import BOOKS, PASSWORD, USER
from stillframe.launchers.process import run_server

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools" / "study"
PYTHON = TOOLS / "python" / "bin" / "python"
TIDDLYWIKI = TOOLS / "node" / "node_modules" / "tiddlywiki" / "tiddlywiki.js"
DOKUWIKI = Path("/usr/share/dokuwiki")
ADDRESS = r"(http://127\.0\.0\.1:[1-9]\d*)\D"


class Site(NamedTuple):
    url: str
    data: Path
    """The database, or the folder of files, in which it keeps what is written."""

    def stored(self):
        """All that it holds, as text."""
        if self.data.is_dir():
            files = sorted(path for path in self.data.glob("*.*") if path.is_file())
            return "\n".join(f"{path.name}: {path.read_text()}" for path in files)
        with closing(sqlite3.connect(self.data)) as database:
            return "\n".join(database.iterdump())


def install(names):
    """Install those of the applications that are missing. Django comes with the tests."""
    names = set(names)
    if names & {"datasette", "jupyterlab"} and not (PYTHON.parent / "datasette").exists():
        uv = sys.executable, "-m", "uv"
        subprocess.run([*uv, "venv", "-qc", "-p", sys.executable, TOOLS / "python"], check=True)
        packages = "--compile-bytecode", "datasette==0.65.7", "jupyterlab==4.7.0"
        subprocess.run([*uv, "pip", "install", "-q", "-p", PYTHON, *packages], check=True)
    if "tiddlywiki" in names and not TIDDLYWIKI.exists():
        flags = "--silent", "--ignore-scripts", "--no-audit", "--no-fund"
        command = ["npm", "install", *flags, "--prefix", TOOLS / "node", "tiddlywiki@5.4.1"]
        subprocess.run(command, check=True)
    if "dokuwiki" in names and not (DOKUWIKI.is_dir() and shutil.which("php")):
        sys.exit(
            "DokuWiki is missing: apt install --no-install-recommends php-cgi php-cli dokuwiki"
        )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def django(folder):
    command = ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "bench.frozen_study.django_site"]
    return [*command, folder], folder / "db"


def datasette(folder):
    with closing(sqlite3.connect(folder / "library.db")) as database, database:
        database.execute("create table books (id integer primary key, title, author, year, shelf)")
        database.executemany("insert into books values (null, ?, ?, ?, ?)", BOOKS)
    writes = {
        "add_book": "insert into books (title, author) values (:title, :author)",
        "move_book": "update books set shelf = :shelf where title = :title",
    }
    queries = {name: {"sql": sql, "write": True} for name, sql in writes.items()}
    metadata = folder / "metadata.json"
    metadata.write_text(json.dumps({"databases": {"library": {"queries": queries}}}))
    command = [PYTHON, "-m", "datasette", folder / "library.db", "-m", metadata, "-p", "0"]
    return command, folder / "library.db"


def dokuwiki(folder):
    names = "pages attic media media_attic media_meta meta cache index locks tmp log"
    for name in names.split():
        (folder / name).mkdir()
    links = "".join(f"  * [[{book.slug}|{book.title}]]\n" for book in BOOKS)
    (folder / "pages/start.txt").write_text(
        f"====== Library ======\n{links}  * [[wishes|Wishes]]\n"
    )
    for book in BOOKS:
        (folder / f"pages/{book.slug}.txt").write_text(f"====== {book.title} ======\n{book.text}\n")
    settings = {"savedir": str(folder), "useacl": 1, "updatecheck": 0, "title": "Library"}
    lines = (f"$conf['{name}'] = {value!r};\n" for name, value in settings.items())
    (folder / "local.php").write_text("<?php\n" + "".join(lines))
    (folder / "acl.auth.php").write_text("* @ALL 1\n* @user 8\n")
    digest = md5(PASSWORD.encode()).hexdigest()
    (folder / "users.auth.php").write_text(f"{USER}:{digest}:Ada:ada@books.test:user\n")
    (folder / "first.php").write_text(f"<?php define('DOKU_CONF', '{folder}/');")
    options = f"auto_prepend_file={folder}/first.php", f"session.save_path={folder}/tmp"
    flags = [word for option in options for word in ("-d", option)]
    return ["php", *flags, "-S", "127.0.0.1:0", "-t", DOKUWIKI], folder / "pages"


def tiddlywiki(folder):
    plugins = ["tiddlywiki/tiddlyweb", "tiddlywiki/filesystem"]
    info = {"plugins": plugins, "themes": ["tiddlywiki/vanilla", "tiddlywiki/snowwhite"]}
    (folder / "tiddlywiki.info").write_text(json.dumps(info))
    tiddlers = {book.title: book.text for book in BOOKS}
    tiddlers["Library"] = "\n".join(f"* [[{book.title}]]" for book in BOOKS)
    tiddlers["$:/DefaultTiddlers"] = "Library"
    (folder / "tiddlers").mkdir()
    for title, text in tiddlers.items():
        name = title.replace("$:/", "$__")
        (folder / "tiddlers" / f"{name}.tid").write_text(f"title: {title}\n\n{text}")
    # It takes port 0 for its default port.
    return ["node", TIDDLYWIKI, folder, "--listen", f"port={free_port()}"], folder / "tiddlers"


def jupyterlab(folder):
    (files := folder / "files").mkdir()
    for book in BOOKS:
        (files / f"{book.slug}.txt").write_text(book.text)
    kinds = "CONFIG", "DATA", "RUNTIME"
    variables = [f"HOME={folder}", *(f"JUPYTER_{kind}_DIR={folder}/{kind}" for kind in kinds)]
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={free_port()}"),
        f"--ServerApp.root_dir={files}",
        "--ServerApp.terminals_enabled=False",
        "--IdentityProvider.token=",
        "--PasswordIdentityProvider.hashed_password=" + jupyter_password(),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    settings = folder / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    no_news = {"fetchNews": "false", "checkForUpdates": False}
    (settings / "notification.jupyterlab-settings").write_text(json.dumps(no_news))
    return ["env", *variables, PYTHON, "-m", "jupyterlab", *options], files


def jupyter_password():
    """In Jupyter's older form, of algorithm, salt and digest."""
    return f"md5:salt:{md5(f'{PASSWORD}salt'.encode()).hexdigest()}"


APPLICATIONS = {it.__name__: it for it in (datasette, django, dokuwiki, tiddlywiki, jupyterlab)}


@contextmanager
def start(name):
    with tempfile.TemporaryDirectory(prefix="study-") as folder:
        command, data = APPLICATIONS[name](Path(folder))
        with run_server([str(word) for word in command], ADDRESS, name) as url:
            yield Site(url, data)
