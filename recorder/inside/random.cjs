// Seeds a Node agent's Math.random, and reports what the agent draws. Secure randomness stays
// fresh. recorder/draws/feed.py is the other end, and describes the files.
"use strict";

const fs = require("fs");
const path = require("path");

const { openSync, writeSync, closeSync } = fs;
const MAX_BYTES = 256; // More is a payload or a key, and no id.
const MAX_POOL_BYTES = 3900; // A longer line could be mixed up with another process's.
// For each call site: a busy loop would draw millions.
const MAX_SECURE_REPORTS = 20000;
const MAX_SEEDED_REPORTS = 2000;
// Finding the caller is slow, so after this many calls of Math.random all share one stream.
const MAX_TRACED_CALLS = 50000;
const WRITE_ATTEMPTS = 2000;
const NANOID_ALPHABET = "useandom-26T198340PX75pxJACKVERYMINDBUSHWOLF_GQZbfghjklqvwyzrict";
const ULID_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const ULID_RANDOM_LETTERS = 16;

let pipePath;
let attempts = WRITE_ATTEMPTS;
const countsBySite = new Map();
const sequenceBySite = new Map();
let turn = 0;
let isTurnOpen = false;
let ulidLetters = "";

function write(...fields) {
  const line = fields.join("\t");
  if (line.includes("\n")) return;
  let pipe;
  try {
    // Opened for reading too, so that a write cannot fail in any other way than by being full.
    pipe = openSync(pipePath, fs.constants.O_RDWR | fs.constants.O_NONBLOCK);
  } catch {
    return; // The session is over.
  }
  let left = attempts;
  for (attempts = 1; left > 0; left--) {
    try {
      writeSync(pipe, `${line}\n`);
      attempts = WRITE_ATTEMPTS; // Otherwise nobody reads, and we do not wait again.
      break;
    } catch {
      if (left > 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
  closeSync(pipe);
}

function isWithinLimit(site, limit) {
  const count = (countsBySite.get(site) ?? 0) + 1;
  countsBySite.set(site, count);
  return count <= limit;
}

// No race can reorder what the agent's own code draws before it next awaits anything.
function findSequence(site) {
  if (!site.startsWith("agent.") || !require("worker_threads").isMainThread) return "";
  if (!isTurnOpen) {
    isTurnOpen = true;
    turn++;
    Promise.resolve().then(() => (isTurnOpen = false));
  }
  return `${process.pid}/${turn}`;
}

function report(kind, site, value, source = "") {
  if (!isWithinLimit(site, MAX_SECURE_REPORTS)) return;
  const sequence = findSequence(site);
  if (sequenceBySite.get(site) !== sequence) write("sequence", site, "", sequence);
  sequenceBySite.set(site, sequence);
  write(kind, site, source, value);
}

// The library that called `callee`, which is empty for the agent's own code, and the call site.
function findCaller(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  let frames = [];
  try {
    Error.prepareStackTrace = (_, callSites) => callSites;
    Error.stackTraceLimit = 2; // The first may be a built-in, such as Array.from.
    Error.captureStackTrace(holder, callee);
    if (Array.isArray(holder.stack)) frames = holder.stack;
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  } catch {
    // Error is frozen.
  }
  const frame = frames.find((candidate) => candidate.getFileName());
  const file = frame?.getFileName() ?? "";
  const inPackage = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file);
  const library = inPackage?.[1] ?? (file.startsWith("node:") ? file : "");
  return { library, site: `${library || "agent"}.${frame?.getFunctionName() ?? ""}` };
}

function hash(text, state) {
  for (let i = 0; i < text.length; i++) state = Math.imul(state ^ text.charCodeAt(i), 0x01000193);
  return state ^ (state >>> 15);
}

// The generator is sfc32.
function createStream(seed) {
  let [a, b, c, counter] = [hash(seed, 0x811c9dc5), hash(seed, 0x9e3779b9), hash(seed, 7), 1];
  function next() {
    const result = (a + b + counter++) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return result >>> 0;
  }
  for (let i = 0; i < 15; i++) next();
  return () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}

function claimProcessNumber(session) {
  for (let number = 0; ; number++) {
    try {
      fs.mkdirSync(path.join(session, `random-node-${number}`));
      return number;
    } catch (error) {
      if (error.code !== "EEXIST") return null;
    }
  }
}

// Each library has a stream of its own: how often it draws can depend on timing.
function seedMathRandom(session, seed) {
  const real = Math.random;
  const streams = new Map();
  let processNumber;
  let calls = 0;
  Math.random = function random() {
    // Only a process that draws takes a number, so that others cannot race with it.
    if (processNumber === undefined) processNumber = claimProcessNumber(session);
    if (processNumber === null) return real();
    const caller = ++calls <= MAX_TRACED_CALLS ? findCaller(random) : null;
    const name = caller?.library ?? "";
    if (!streams.has(name)) streams.set(name, createStream(`${seed}/${processNumber}/${name}`));
    const value = streams.get(name)();
    // The agent's own numbers must repeat exactly. A library's, or a child's, can shift in a race.
    if (caller && (name || processNumber > 0) && isWithinLimit(`seeded ${caller.site}`, MAX_SEEDED_REPORTS)) {
      const renderings = [10, 36, 16].map((radix) => value.toString(radix));
      write("float", caller.site, "random()", renderings.join(" "));
    }
    return value;
  };
}

// Shows `onResult` what a function returns, resolves to, or gives to its callback.
function watch(owner, name, onResult) {
  const real = owner?.[name];
  if (typeof real !== "function") return;
  function watched(...args) {
    const caller = findCaller(watched);
    const callback = args.at(-1);
    if (typeof callback === "function") {
      args[args.length - 1] = function (error, result) {
        if (!error) onResult(result, caller, args);
        return callback.apply(this, arguments);
      };
      return real.apply(this, args);
    }
    const result = real.apply(this, args);
    if (!(result instanceof Promise)) {
      onResult(result, caller, args);
      return result;
    }
    return result.then((value) => (onResult(value, caller, args), value));
  }
  Object.defineProperties(watched, { name: { value: name }, length: { value: real.length } });
  Reflect.set(owner, name, watched);
}

function reportBytes(view, { library, site }) {
  if (library === "ws" || !ArrayBuffer.isView(view) || view.byteLength > MAX_POOL_BYTES) return;
  const bytes = Buffer.from(view.buffer, view.byteOffset, view.byteLength);
  if (library === "nanoid") {
    report("word", site, Array.from(bytes, (byte) => NANOID_ALPHABET[byte & 63]).join(""));
  } else if (library === "ulid" && bytes.length === 1) {
    // It draws a byte for each letter, from the last to the first.
    ulidLetters = ULID_ALPHABET[bytes[0] >> 3] + ulidLetters;
    if (ulidLetters.length < ULID_RANDOM_LETTERS) return;
    report("word", site, ulidLetters);
    ulidLetters = "";
  } else if (library === "uuid" && bytes.length > 16) {
    // A pool, from which it cuts one UUID after another.
    for (let start = 0; start < bytes.length; start += 16) {
      report("bytes", site, bytes.toString("hex", start, start + 16));
    }
  } else if (view.BYTES_PER_ELEMENT >= 4 && view.length <= 8) {
    const source = `getrandbits(${8 * view.BYTES_PER_ELEMENT})`;
    for (const number of view) report("number", site, number, source);
  } else if (bytes.length <= MAX_BYTES) {
    report("bytes", site, bytes.toString("hex"));
  }
}

function watchCrypto() {
  const crypto = require("crypto");
  const webCrypto = crypto.webcrypto && Object.getPrototypeOf(crypto.webcrypto);
  const reportUuid = (uuid, { site }) => report("uuid", site, uuid.replaceAll("-", ""));
  for (const name of ["randomBytes", "randomFill", "randomFillSync"]) watch(crypto, name, reportBytes);
  watch(crypto, "randomUUID", reportUuid);
  watch(crypto, "randomInt", (number, { site }, args) => {
    const bounds = args.filter((argument) => typeof argument === "number");
    report("number", site, number, `randrange(${bounds})`);
  });
  watch(webCrypto, "randomUUID", reportUuid);
  watch(webCrypto, "getRandomValues", reportBytes); // crypto.getRandomValues calls this one.
}

function watchSystem() {
  const reportName = (folder, { site }) => report("name", site, String(folder).slice(-6));
  watch(fs, "mkdtemp", reportName);
  watch(fs, "mkdtempSync", reportName);
  watch(fs.promises, "mkdtemp", reportName);
  write("folder", "tmp", "", require("os").tmpdir());
  report("number", "pid", process.pid, "pid");

  const { prototype } = require("net").Server;
  const { listen } = prototype;
  prototype.listen = function watched(...args) {
    const port = args[0]?.port ?? args[0];
    if (!port || port === "0" || typeof port === "function") {
      const { site } = findCaller(watched);
      const reportPort = () => report("number", site, this.address()?.port, "port");
      this.prependOnceListener("listening", reportPort);
    }
    return listen.apply(this, args);
  };
}

module.exports = function hookRandomness(session) {
  let seed;
  try {
    [seed] = fs.readFileSync(path.join(session, "seed"), "utf8").split(" ");
  } catch {
    return; // The session is over.
  }
  pipePath = path.join(session, "draws");
  write("process", "", "", "");
  write("concurrent", "", "", "");
  seedMathRandom(session, seed);
  watchCrypto();
  watchSystem();
};
