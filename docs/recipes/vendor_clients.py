"""The openai and anthropic libraries: sync and async, plain and streamed."""

import asyncio

import anthropic
import openai

ASKED = {
    "model": "local",
    "max_tokens": 40,
    "messages": [{"role": "user", "content": "Name three kinds of book."}],
}


def one_by_one():
    print(openai.OpenAI().chat.completions.create(**ASKED).choices[0].message.content)
    print(anthropic.Anthropic().messages.create(**ASKED).content[0].text)


async def from_openai():
    async with openai.AsyncOpenAI() as client:
        stream = await client.chat.completions.create(**ASKED, stream=True)
        return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])


async def from_anthropic():
    async with anthropic.AsyncAnthropic() as client, client.messages.stream(**ASKED) as stream:
        return await stream.get_final_text()


async def at_once():
    print(*await asyncio.gather(from_openai(), from_anthropic()), sep="\n")


one_by_one()
asyncio.run(at_once())
