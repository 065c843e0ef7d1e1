"""Which taps are attached to."""

import asyncio

from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.pages.attach import BrowserAttacher
from stillframe._core.recorder.taps.upstream import LiveUpstream


async def get_through(attacher, tap, target):
    answered = asyncio.Event()
    upstream = attacher.connect(LiveUpstream, tap, lambda entries: answered.set())
    upstream.send([Request(method="GET", target=target, headers=(("Host", "127.0.0.1"),))])
    await answered.wait()
    upstream.close()


def test_a_proxied_browser_is_attached_to_once_and_another_host_is_left_alone(chromium, service):
    attached = []

    async def set_up(tap, browser):
        attached.append(tap.name)

    async def main():
        attacher = BrowserAttacher(set_up)
        for url in chromium, chromium.replace("127.0.0.1", "localhost"):
            tap = Tap(name="chromium-1", url=url, proxied=True)
            await get_through(attacher, tap, "/json/version")
        await get_through(attacher, Tap(name="api", url=service.url, proxied=True), "/v1/json")

    asyncio.run(main())
    assert attached == ["chromium-1"] and len(service.requests) == 1
