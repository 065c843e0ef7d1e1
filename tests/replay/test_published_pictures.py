"""Replaying a bundle whose pictures are covered."""

from base64 import b64encode

from aiohttp import web

from tests.fixtures.pictures import as_file, drawn

AGENT = """
import base64, io
from PIL import Image
shot = json.loads(call("/screenshot")[1])["data"]
picture, smaller = Image.open(io.BytesIO(base64.b64decode(shot))), io.BytesIO()
picture.reduce(2).save(smaller, "PNG")
smaller = base64.b64encode(smaller.getvalue()).decode()
call("/look", {"whole": shot, "smaller": smaller})
print(picture.convert("RGB").getpixel((0, 0)), file=open("corner", "w"))
"""


def test_an_agent_gets_the_covers_and_may_resize_the_picture(agents, service, cli):
    async def answer(_):
        return web.json_response({"data": b64encode(as_file(drawn("PIN 4821"))).decode()})

    service.handles(answer)
    agents.record(service.url, AGENT, "--name", "a")
    service.stop()
    cli("publish", "a", "--binary", "--cover", "*:0,0,90,30", "--out", "covered")
    cli("replay", "./covered", "--", *agents.script(AGENT))
    assert (cli.folder / "corner").read_text() == "(255, 0, 255)\n"
    # The picture that it was given is still compared.
    other = agents.script(AGENT.replace('"whole": shot', '"whole": smaller'))
    cli("replay", "./covered", "--", *other, code=1)
