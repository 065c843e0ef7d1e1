// Marks what a Node agent reads from its clocks, and hands that back in a replay.
"use strict";

const { findSite, realMilliseconds } = require("./marks.cjs");

// Mark a reading in seconds, and return the recorded one if any. The run began at `zero`.
function mark(marks, kind, site, reading, zero) {
  const [key, recorded] = marks.take(kind, site, (value) => value - zero);
  const [value] = recorded ?? [reading];
  if (recorded) marks.advanceTo(value - zero);
  marks.write(key, value);
  return value;
}

function hookWallClock(marks) {
  const RealDate = Date;
  const realNow = Date.now;

  function read(entry) {
    const site = findSite(entry);
    if (!site) return realNow();
    const now = marks.isReplay ? Math.floor((marks.wallStart + marks.elapsed()) * 1000) : realNow();
    return Math.round(mark(marks, "wall", site, now / 1000, marks.wallStart) * 1000);
  }

  RealDate.now = function now() {
    return read(now);
  };
  const traps = {
    apply: () => new RealDate(read(traps.apply)).toString(),
    construct: (_, args, type) =>
      Reflect.construct(RealDate, args.length ? args : [read(traps.construct)], type),
  };
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, traps);

  // A formatter that is given no date reads the clock by itself.
  const prototype = globalThis.Intl?.DateTimeFormat.prototype;
  if (!prototype) return;
  const { formatToParts } = prototype;
  const getFormat = Object.getOwnPropertyDescriptor(prototype, "format").get;
  prototype.formatToParts = function toParts(date = read(toParts)) {
    return formatToParts.call(this, date);
  };
  Object.defineProperty(prototype, "format", {
    get() {
      const real = getFormat.call(this);
      return function format(date = read(format)) {
        return real(date);
      };
    },
  });
}

function hookMonotonicClock(marks) {
  // The seconds since this process began.
  function read(entry) {
    const site = findSite(entry);
    if (!site) return realMilliseconds() / 1000;
    const zero = marks.realStart - performance.timeOrigin / 1000;
    return mark(marks, "steady", site, zero + marks.elapsed(), zero);
  }

  performance.now = function now() {
    return read(now) * 1000;
  };
  process.uptime = function uptime() {
    return read(uptime);
  };
  const realStart = Math.round(Number(process.hrtime.bigint()) / 1e3 - realMilliseconds() * 1e3);
  let start; // In microseconds, which a double holds exactly.
  function nanoseconds(entry) {
    if (start === undefined) {
      const [key, recorded] = marks.take("start", "hrtime", () => 0);
      [start] = recorded ?? [realStart];
      marks.write(key, start);
    }
    return BigInt(Math.round(start)) * 1000n + BigInt(Math.round(read(entry) * 1e9));
  }
  process.hrtime = function hrtime([seconds, rest] = [0, 0]) {
    const since = nanoseconds(hrtime) - BigInt(seconds) * 1_000_000_000n - BigInt(rest);
    return [Number(since / 1_000_000_000n), Number(since % 1_000_000_000n)];
  };
  process.hrtime.bigint = function bigint() {
    return nanoseconds(bigint);
  };
}

module.exports = function hookClocks(marks) {
  hookWallClock(marks);
  hookMonotonicClock(marks);
};
