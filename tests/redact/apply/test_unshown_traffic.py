"""Traffic that no step shows and that a replay does not need. It is scripted here."""

import pytest

from stillframe import verify
from stillframe._core.evidence.bundle.manifest import read_manifest
from stillframe._core.evidence.datamodel.entries import PAGES, Facts
from stillframe._core.evidence.seal import tree
from tests.fixtures.bundles import call, chat, exchanges, records, shown_text

UNSEEN = "Okonkwo-flat"


def node(*attributes, name="DIV", text=""):
    child = {"nodeType": 3, "backendNodeId": 2, "nodeName": "#text", "nodeValue": text}
    fields = {"nodeName": name, "attributes": attributes, "children": [child]}
    return {"root": {"nodeType": 1, "backendNodeId": 1} | fields}


def request(url="https://shop.example/", **more):
    return "Network.requestWillBeSent", {"requestId": "7.1", "request": {"url": url} | more}


SNAPSHOT = {
    "strings": ["DIV", "data-owner", UNSEEN, "pointer", "https://shop.example/"],
    "documents": [
        {
            "documentURL": 4,
            "nodes": {
                "parentIndex": [-1],
                "nodeType": [1],
                "nodeName": [0],
                "nodeValue": [-1],
                "backendNodeId": [1],
                "attributes": [[1, 2]],
            },
            "layout": {"nodeIndex": [0], "bounds": [[0, 0, 9, 9]], "styles": [[3]]},
        }
    ],
}
UNSHOWN = {
    "header": exchanges(request(headers={"X-Owner": UNSEEN})),
    "query": exchanges(request(f"https://shop.example/api/cart?owner={UNSEEN}")),
    "form": exchanges(request(postData=f"owner={UNSEEN}")),
    "console": exchanges(("Runtime.consoleAPICalled", {"args": [{"value": UNSEEN}]})),
    "BiDi log": exchanges(("log.entryAdded", {"text": UNSEEN})),
    "cookie": exchanges(("Storage.getCookies", {}, {"cookies": [{"domain": f"{UNSEEN}.example"}]})),
    "history": exchanges(
        ("Page.getNavigationHistory", {}, {"entries": [{"id": 1, "url": UNSEEN + "/"}]})
    ),
    "attribute": exchanges(("DOM.getDocument", {"depth": -1}, node("data-owner", UNSEEN))),
    "inline script": exchanges(
        ("DOM.getDocument", {"depth": -1}, node(name="SCRIPT", text=UNSEEN))
    ),
    "snapshot": exchanges(("DOMSnapshot.captureSnapshot", {}, SNAPSHOT)),
    "reply header": call("/x", b"", b"Fine", headers=(("X-Owner", UNSEEN),)),
    "page": call(f"https://shop.example/{UNSEEN}", UNSEEN, UNSEEN, tap=PAGES),
    "storage": [Facts.of("page-storage", {"items": {"owner": UNSEEN}})],
}


def test_it_is_hidden_unless_the_policy_publishes_traffic(published):
    for name, entries in UNSHOWN.items():
        assert UNSEEN not in shown_text(published(*entries, *chat("Go on."))), name
    everything = [entry for entries in UNSHOWN.values() for entry in entries]
    assert verify(published(*everything)).ok
    assert "⟦" not in shown_text(published(*everything, traffic=True))


@pytest.mark.parametrize(
    "said", [f"<div data-owner={UNSEEN} on the third floor>", f"{UNSEEN} on the thi..."]
)
def test_what_the_agent_passed_on_stays(published, said):
    dom = exchanges(("DOM.getDocument", {}, node("data-owner", f"{UNSEEN} on the third floor")))
    assert "⟦" not in shown_text(published(*dom, *chat(said)))


def test_what_an_agent_may_branch_on_stays(published):
    folder = published(
        *exchanges(
            request("https://shop.example/api/cart?owner=Okonkwo", method="POST"),
            ("Runtime.evaluate", {"expression": "state()"}, {"result": {"value": "sold out"}}),
            ("DOM.getDocument", {}, node("class", "search-box wide")),
        )
    )
    text = shown_text(folder)
    assert "sold out" in text and "search-box wide" in text
    event = next(it["json"] for it in records(folder, "entries") if "7.1" in str(it))
    assert event["params"]["request"] == {
        "url": "https://shop.example/api/cart?⟦DERIVED1⟧",
        "method": "POST",
    }


def test_a_run_that_the_first_release_sealed_hides_it_too(published, monkeypatch):
    monkeypatch.setattr(tree, "VERSION", 1)
    folder = published(*UNSHOWN["query"], *UNSHOWN["snapshot"], *UNSHOWN["page"])
    assert read_manifest(folder).version == 1
    assert verify(folder).ok and UNSEEN not in shown_text(folder)


def test_the_command_line_accounts_for_it_in_one_row(cli, stored):
    pages = Facts.of("pages", {"tap": "CDP_URL"}), *UNSHOWN["page"]
    stored(*pages, *UNSHOWN["header"], *chat("Go on."), name="shop")
    [row] = cli.json("publish", "shop", "--dry-run")["hidden"]
    assert (row["value"], row["count"]) == ("unshown traffic", 5)
    assert cli.json("publish", "shop", "--dry-run", "--traffic")["hidden"] == []

    cli("publish", "shop", "--out", "public")
    assert "publishing with --traffic" in cli("pages", "public", code=2).stderr
