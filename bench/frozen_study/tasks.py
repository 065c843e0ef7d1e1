"""The tasks, each with the route that is recorded and the checks that judge any route.

A step is `ACTION TARGET`, `type TARGET=TEXT`, `press KEY`, `goto PATH`, or `see REGEX`, which
waits for the page to show that. The step that commits a write begins with `!`.
"""

from typing import NamedTuple

from bench.frozen_study.catalogue import BOOKS, PASSWORD, USER


class Application(NamedTuple):
    start: str
    detour: list[str]
    """Steps that lead off the route, from the page where a task begins, and back to it."""
    login: tuple[str, ...] = ()
    waits: int = 3
    """How often a policy may wait for something before the agent gives up."""


class Task(NamedTuple):
    application: str
    name: str
    text: str
    route: list[str]
    check: str
    """A pattern for the agent's output, which has its answer and the text of its last page."""
    read: str = ""
    """A pattern whose group is what a script answers."""
    stored: str = ""
    """For a task that writes, a pattern for the application's data. Only a live site has those."""
    logs_in: bool = True

    @property
    def id(self):
        return f"{self.application}-{self.name}"

    @property
    def login(self):
        return list(SITES[self.application].login) if self.logs_in else []

    @property
    def prompt(self):
        login = f" Log in as {USER} with the password {PASSWORD}." if self.login else ""
        return f"In {self.application}: {self.text}{login}"


SITES = {
    "datasette": Application("/", ["click library", "back"]),
    "django": Application(
        "/admin/",
        ["click Change password", "back"],
        (f"type Username:={USER}", f"type Password:={PASSWORD}", "click Log in"),
    ),
    "dokuwiki": Application(
        "/doku.php",
        ["click Sitemap", "back"],
        ("click Log In", f"type Username={USER}", f"type Password={PASSWORD}", "press Enter"),
    ),
    "tiddlywiki": Application("/", ["click Recent", "click Open"], waits=6),
    "jupyterlab": Application(
        "/lab",
        ["open copper_orchard.txt", "see Tomas Reyl"],
        (f"type Password:={PASSWORD}", "click Log in"),
        waits=25,
    ),
}


def reading(application, name, text, route, read, answer, **more):
    return Task(application, name, text, route, f"^answer: .*{answer}", read, **more)


def writing(application, name, text, route, shown, stored):
    return Task(application, name, text, route, f"^page: .*{shown}", stored=stored)


def look_ups(application, route_to, **more):
    """Four questions, each about one book, whose page `route_to` leads to."""
    amber, _, glass, salt, winter = BOOKS
    questions = (
        ("author", amber, "Who wrote", r"Written by (\w+ \w+)", amber.author),
        ("year", glass, "Of which year is", r" in (\d{4})\.", glass.year),
        ("shelf", salt, "On which shelf is", r"on shelf (\w+)", salt.shelf),
        ("other-shelf", winter, "On which shelf is", r"on shelf (\w+)", winter.shelf),
    )
    return [
        reading(application, name, f"{ask} {book.title}?", route_to(book), read, answer, **more)
        for name, book, ask, read, answer in questions
    ]


# fmt: off
TASKS = [
    reading("datasette", "author", "Who wrote Copper Orchard?",
            ["click books"], r"Copper Orchard (\w+ \w+)", "Tomas Reyl"),
    reading("datasette", "row", "On which shelf is book 3?",
            ["click books", "click 3"], r"Oda Fenwick \d+ (\w+)", "M2"),
    reading("datasette", "oldest", "Of which year is the oldest book?",
            ["click books", "click year"], r"shelf \S* ?\d \D+(\d{4})", "1964"),
    reading("datasette", "filter", "How many books did Ines Varga write?",
            ["goto /library/books?author=Ines+Varga"], r"(\d+) rows? where", "2"),
    writing("datasette", "add", "Add Paper Comet by Lio Marsh, and show the books.",
            ["click library", "click add_book", "type title=Paper Comet", "type author=Lio Marsh",
             "!click Run SQL", "goto /library/books"],
            "Paper Comet Lio Marsh", "'Paper Comet','Lio Marsh'"),
    writing("datasette", "move", "Move Salt Lantern to shelf Z3, and show the books.",
            ["click library", "click move_book", "type title=Salt Lantern", "type shelf=Z3",
             "!click Run SQL", "goto /library/books"],
            "2011 Z3 ", "2011,'Z3'"),

    reading("django", "email", "What is the e-mail address of oda?",
            ["click Users"], r"oda (\S+@\S+)", "fenwick@books.test"),
    reading("django", "groups", "How many groups are there?",
            ["click Groups"], r"(\d+) groups", "5"),
    reading("django", "search", "Which user has the last name Okoro?",
            ["click Users", "type Search=Okoro", "press Enter"], r"(\w+) okoro@", "bram"),
    reading("django", "staff", "How many users are staff?",
            ["click Users", "click Yes"], r"(\d+) results? \(", "1"),
    writing("django", "add", "Add the group Binders, and show the groups.",
            ["click Add", "type Name:=Binders", "!click Save", "goto /admin/auth/group/"],
            "GROUP Binders Readers", r"auth_group\" VALUES\(\d+,'Binders'"),
    writing("django", "rename", "Change the last name of oda to Quill, and show the users.",
            ["click Users", "click oda", "type Last name:=Quill", "!click Save",
             "goto /admin/auth/user/"],
            "Oda Quill ", "'oda','Quill'"),

    *look_ups("dokuwiki", lambda book: [f"click {book.title}"], logs_in=False),
    writing("dokuwiki", "create", "Create the page Wishes, which says: More atlases",
            ["click Wishes", "click Create this page [e]", "type wikitext=More atlases",
             "!click Save", "goto /doku.php?id=wishes"],
            "More atlases ", "wishes.txt: More atlases$"),
    writing("dokuwiki", "edit", "Replace the text of Salt Lantern with: Lent out",
            ["click Salt Lantern", "click Edit this page [e]", "type wikitext=Lent out",
             "!click Save", "goto /doku.php?id=salt_lantern"],
            "Lent out ", "salt_lantern.txt: Lent out$"),

    *look_ups("tiddlywiki", lambda book: [f"click {book.title}"]),
    writing("tiddlywiki", "create", "Create a tiddler called Wishes, and load it anew.",
            ["click new tiddler", "type input (2)=Wishes",
             "!click Confirm changes to this tiddler", "pause", "goto /?again#Wishes"],
            r"Wishes \d+\w+ \w+ 20", "^title: Wishes$"),
    writing("tiddlywiki", "rename", "Rename Library to Catalogue, and load it anew.",
            ["click Edit this tiddler", "type input (2)=Catalogue",
             "!click Confirm changes to this tiddler", "pause", "goto /?again#Catalogue"],
            "Catalogue .*Amber Harbour", "^title: Catalogue$"),

    *look_ups("jupyterlab", lambda book: [f"open {book.slug}.txt"]),
    writing("jupyterlab", "edit", "Replace the text of salt_lantern.txt with: Lent out",
            ["open salt_lantern.txt", "see shelf D9", "type editor=Lent out", "!press Control+s",
             "pause", "goto /api/contents/salt_lantern.txt"],
            '"Lent out"', "salt_lantern.txt: Lent out$"),
    writing("jupyterlab", "compute", "Work out 1234 * 5678 in a new notebook.",
            ["click Python 3 (ipykernel)", "see Idle", "type editor=1234 * 5678",
             "!press Shift+Enter", "see 700665"],
            "7006652 ", "Untitled.ipynb"),
]
# fmt: on
