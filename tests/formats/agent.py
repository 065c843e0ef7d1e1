"""The agent of the format fixtures. They replay to it, so its requests must never change."""

import json
import os
import sys
from urllib.request import Request, urlopen

from websockets.sync.client import connect

import stillframe


def ask(text, **settings):
    body = {"model": "scripted", "messages": [{"role": "user", "content": text}]} | settings
    url = os.environ["MODEL"] + "/chat/completions"
    with urlopen(Request(url, json.dumps(body).encode())) as reply:
        return reply.read().decode()


def command(browser, number, method, **parameters):
    browser.send(json.dumps({"id": number, "method": method, "params": parameters}))
    while isinstance(message := browser.recv(), bytes) or "id" not in json.loads(message):
        pass
    return json.loads(message)["result"]


def shop(catalogue):
    with connect(os.environ["BROWSER"], proxy=None) as browser:
        command(browser, 1, "Page.navigate", url="https://shop.example/")
        nodes = command(browser, 2, "Accessibility.getFullAXTree")["nodes"]
        page = "\n".join(f'link "{node["name"]["value"]}"' for node in nodes)
        with urlopen(f"{os.environ['MODEL']}/{catalogue}") as reply:
            print("catalogue:", len(reply.read()))
        answer = json.loads(ask(f'{page}\nGoal: open "Travel"'))
        print(answer["choices"][0]["message"]["content"], flush=True)
        command(browser, 3, "Page.navigate", url="https://shop.example/travel")
        stream = ask("Tell ann@mail.example the price of order 7731.", stream=True)
    deltas = (json.loads(line[6:]) for line in stream.splitlines() if line.startswith("data: {"))
    print("".join(delta["choices"][0]["delta"]["content"] for delta in deltas))
    stillframe.note("one book matches", {"title": "North"})
    stillframe.check("done", True)


if __name__ == "__main__":
    shop(sys.argv[1])
