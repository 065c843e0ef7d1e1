// Puppeteer, with a model that reads the accessibility tree and is called by fetch().
import puppeteer from "puppeteer";

const RULES = "Answer in JSON: an action (fill, click or done), and its role, name and text.";

async function ask(messages) {
  const reply = await fetch("http://127.0.0.1:8080/v1/chat/completions", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ model: "scripted", messages }),
  });
  if (!reply.ok) throw new Error(`The model answered ${reply.status}.`);
  return (await reply.json()).choices[0].message;
}

const messages = [
  { role: "system", content: RULES },
  { role: "user", content: process.argv[2] },
];

const browser = await puppeteer.launch({ executablePath: "/usr/bin/chromium" });
const page = await browser.newPage();
await page.goto("http://127.0.0.1:8000/");
for (let turn = 0; turn < 6; turn++) {
  messages.push({ role: "user", content: JSON.stringify(await page.accessibility.snapshot()) });
  const answer = await ask(messages);
  messages.push(answer);
  const step = JSON.parse(answer.content);
  if (step.action === "done") {
    console.log(step.text);
    break;
  }
  const element = page.locator(`::-p-aria([name="${step.name}"][role="${step.role}"])`);
  if (step.action === "fill") {
    await element.fill(step.text);
  } else {
    await Promise.all([page.waitForNavigation(), element.click()]);
  }
}
await browser.close();
