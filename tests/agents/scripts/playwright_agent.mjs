// Playwright for Node, with a model that reads the page's ARIA snapshot.
import OpenAI from "openai";
import { chromium } from "playwright";

const RULES = "Answer in JSON: an action (fill, click or done), and its role, name and text.";

const client = new OpenAI({ baseURL: "http://127.0.0.1:8080/v1", apiKey: "none" });
const messages = [
  { role: "system", content: RULES },
  { role: "user", content: process.argv[2] },
];

const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
const page = await browser.newPage();
await page.goto("http://127.0.0.1:8000/");
for (let turn = 0; turn < 6; turn++) {
  messages.push({ role: "user", content: await page.locator("body").ariaSnapshot() });
  const reply = await client.chat.completions.create({ model: "scripted", messages });
  messages.push(reply.choices[0].message);
  const step = JSON.parse(reply.choices[0].message.content);
  if (step.action === "done") {
    console.log(step.text);
    break;
  }
  const element = page.getByRole(step.role, { name: step.name });
  if (step.action === "fill") {
    await element.fill(step.text);
  } else {
    await element.click();
    await page.waitForLoadState();
  }
}
await browser.close();
