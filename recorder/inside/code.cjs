// Tells a replay where the agent's own Node program came from, so that it can say which ran.
"use strict";

const fs = require("fs");
const path = require("path");

// Playwright's driver comes in a Python package, and npm may come from the system's.
const LIBRARY = /-packages\/|^\/usr\/share\//;

// An installed program is a library's, unless it is a copy of the project in the current folder.
function isOwn(program) {
  if (!program.includes("/node_modules/")) return !LIBRARY.test(program);
  const { name } = JSON.parse(fs.readFileSync("package.json", "utf8"));
  return program.includes(`/node_modules/${name}/`);
}

exports.install = (session) => {
  const report = path.join(session, "code");
  if (!fs.existsSync(report) || !process.argv[1]) return; // Only a replay asks.
  try {
    const program = fs.realpathSync(process.argv[1]);
    if (isOwn(program)) fs.appendFileSync(report, `${program}\n`);
  } catch {
    // The program is no file, or there is no package.json.
  }
};
