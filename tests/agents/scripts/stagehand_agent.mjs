// Stagehand with a local browser: three acts, and then it extracts the result.
import { Stagehand } from "@browserbasehq/stagehand";
import { z } from "zod";

const task = process.argv[2];
const stagehand = new Stagehand({
  env: "LOCAL",
  model: { modelName: "openai/scripted", baseURL: "http://127.0.0.1:8080/v1", apiKey: "none" },
  localBrowserLaunchOptions: { headless: true, executablePath: "/usr/bin/chromium" },
  verbose: 0,
});
await stagehand.init();
try {
  const page = stagehand.context.pages()[0];
  await page.goto("http://127.0.0.1:8000/");
  for (const step of ["Type the username", "Type the password", "Click the button"]) {
    await stagehand.act(`${step}, for this task: ${task}`);
  }
  await page.waitForSelector("#greeting");
  const { greeting } = await stagehand.extract("the greeting", z.object({ greeting: z.string() }));
  console.log(greeting);
} finally {
  await stagehand.close();
}
