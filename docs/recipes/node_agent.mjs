// Node, with no packages: a streamed answer to a prompt that holds the time and a fresh id.
import { randomUUID } from "node:crypto";

const content = `Request ${randomUUID()}, at ${new Date().toISOString()}. Name a kind of book.`;
const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions?_=${Date.now()}`, {
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify({ messages: [{ role: "user", content }], max_tokens: 12, stream: true }),
});
const events = (await reply.text()).match(/(?<=^data: )\{.*/gm).map((data) => JSON.parse(data));
console.log(events.map((event) => event.choices[0]?.delta.content ?? "").join(""));
