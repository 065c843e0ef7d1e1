// Marks: what a Node agent's clock read and when its timers fired, by the place in its code.
// The files and keys are those of _stillframe_marks.py, with an "n" before the process's number.
"use strict";

const fs = require("fs");
const path = require("path");

const MAX_MARKS_AT_SITE = 20_000;
const MAX_MARKS = 500_000;
const MAX_LEAD_SECONDS = 1;
const LIBRARY_SITE = /\.\d+$/;

const realMilliseconds = performance.now.bind(performance);
const realTime = () => (performance.timeOrigin + realMilliseconds()) / 1000;

// The place that called `entry`, or null if that is Node itself.
function findSite(entry) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = {};
  let caller;
  try {
    Error.prepareStackTrace = (_, frames) => frames;
    Error.stackTraceLimit = 2; // The first can be a built-in, such as Array.map.
    Error.captureStackTrace(holder, entry);
    caller = holder.stack.find((frame) => frame.getFileName());
  } catch {
    return null; // Error is frozen.
  } finally {
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
  const file = caller?.getFileName();
  if (!file || file.startsWith("node:")) return null;
  // The agent's own lines move when it is edited. A library's functions often have no name.
  const place = file.includes("node_modules")
    ? `${caller.getLineNumber()}.${caller.getColumnNumber()}`
    : (caller.getFunctionName() ?? "");
  return `${path.basename(file)}.${place}`.replace(/\s/g, "_");
}

class Marks {
  constructor(session) {
    this.session = session;
    const [head, ...lines] = fs.readFileSync(path.join(session, "clock"), "utf8").split("\n");
    const [mode, , wallStart, , realStart] = head.split(" ");
    this.isReplay = mode !== "record";
    this.isLegacy = mode === "legacy";
    this.wallStart = Number(wallStart);
    this.realStart = Number(realStart);
    this.skippedSeconds = 0;
    this.counts = new Map();
    this.room = MAX_MARKS;
    this.marksFile = fs.openSync(path.join(session, "marks"), "a");
    this.progressFile = fs.openSync(path.join(session, "progress"), "r");
    this.progress = new Float64Array(2);
    this.prefix = `n${this.claimProcessNumber()}:`;
    this.recorded = new Map();
    for (const line of lines.filter((each) => each.startsWith(this.prefix))) {
      const [key, ...values] = line.split(" ");
      this.recorded.set(key, values.map(Number));
    }
  }

  claimProcessNumber() {
    for (let number = 0; ; number++) {
      try {
        fs.mkdirSync(path.join(this.session, `process-n${number}`));
        return number;
      } catch (error) {
        if (error.code !== "EEXIST") throw error;
      }
    }
  }

  // The recorded times of the first request still to come, and of the last entry served.
  readProgress() {
    fs.readSync(this.progressFile, this.progress, 0, 16, 0);
    return this.progress;
  }

  // The seconds since the run began. In a replay, the waits that were skipped count too.
  elapsed() {
    if (this.isReplay) this.advanceTo(this.readProgress()[1]);
    return realTime() - this.realStart + this.skippedSeconds;
  }

  advanceTo(elapsed) {
    this.skippedSeconds = Math.max(this.skippedSeconds, elapsed - (realTime() - this.realStart));
  }

  // This call's key, or null if there are too many, and its recorded values if it has any.
  // `timeOf` takes those values, and gives the seconds into the run at which the call was made.
  take(kind, site, timeOf) {
    const name = `${kind}:${site}`;
    const count = (this.counts.get(name) ?? 0) + 1;
    if (count > MAX_MARKS_AT_SITE || this.room <= 0) return [null];
    const key = `${this.prefix}${name}:${count}`;
    const values = this.recorded.get(key);
    if (values && timeOf(...values) > this.readProgress()[0] + MAX_LEAD_SECONDS) {
      return [`${key}+${realMilliseconds()}`];
    }
    this.counts.set(name, count);
    return [key, values];
  }

  // Whether a wait is shorter than any that was recorded here. A recording notes that.
  isShortened(site, seconds) {
    const key = `${this.prefix}shortest:${site}`;
    const [shortest] = this.recorded.get(key) ?? [];
    if (this.isReplay) return shortest ? seconds < 0.9 * shortest : !LIBRARY_SITE.test(site);
    if (!(seconds >= 0.95 * shortest)) {
      this.recorded.set(key, [seconds]);
      this.write(key, seconds);
    }
    return false;
  }

  write(key, ...values) {
    if (!key) return;
    this.room--;
    try {
      fs.writeSync(this.marksFile, `${key} ${values.join(" ")}\n`);
    } catch {
      this.room = 0; // The disk is full: the recorder reports that.
    }
  }
}

module.exports = { Marks, findSite, realMilliseconds };
