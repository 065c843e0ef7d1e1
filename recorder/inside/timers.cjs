// Marks when a Node agent's timers fired, and in a replay lets the session fire them.
// _stillframe_timers.py says how.
"use strict";

const { AsyncResource } = require("async_hooks");
const net = require("net");
const path = require("path");
const timers = require("timers");
const promises = require("timers/promises");
const { promisify } = require("util");

const { findSite, realMilliseconds } = require("./marks.cjs");

const MIN_MILLISECONDS = 4;
const NEVER = 2 ** 31 - 1;
const MAX_LINES = 200;
const LEAD_SECONDS = 0.002;

const real = { ...timers };
const realConnect = net.Socket.prototype.connect;
const steered = new WeakMap();
let openLines = 0;

// One turn of a timeout or an interval.
class Turn {
  constructor(marks, site, milliseconds) {
    this.marks = marks;
    this.seconds = milliseconds / 1000;
    // One helper makes waits of all lengths, so the length is a part of the site.
    const siteAndLength = `${site}/${Math.round(milliseconds)}`;
    [this.key, this.recorded] = marks.take("timer", siteAndLength, (end, seconds) => end - seconds);
    this.isShortened = marks.isShortened(site, this.seconds);
  }

  noteFired() {
    const { marks } = this;
    if (this.recorded) marks.advanceTo(this.recorded[0]);
    if (!marks.isReplay) marks.write(this.key, marks.elapsed().toFixed(6), this.seconds, LEAD_SECONDS);
  }

  // In a replay, call `fire` when the session says so. Nothing here keeps the process alive.
  start(fire) {
    const deadline = realMilliseconds() + this.seconds * 1000;
    const runInRealTime = (then) => {
      this.timeout = real.setTimeout(then, Math.max(deadline - realMilliseconds(), 0)).unref();
    };
    const ask = (key, otherwise) => {
      if (openLines >= MAX_LINES) return otherwise();
      openLines++;
      const line = realConnect.call(new net.Socket(), path.join(this.marks.session, "timers"));
      this.line = line.unref().resume();
      line.write(`${key} ${(deadline - realMilliseconds()) / 1000}\n`);
      line.on("error", () => {}); // The session is over.
      line.on("close", (hadError) => {
        openLines--;
        if (this.line === line) (hadError ? otherwise : fire)();
      });
    };
    if (this.recorded) ask(this.key, () => runInRealTime(fire));
    else if (this.isShortened) ask(`!:timer:${this.seconds}`, () => runInRealTime(fire));
    else runInRealTime(() => ask("-", fire));
  }

  cancel() {
    real.clearTimeout(this.timeout);
    this.line?.destroy();
    this.line = null;
  }
}

function startRecorded(marks, site, run, milliseconds, repeats) {
  let turn = new Turn(marks, site, milliseconds);
  const handle = (repeats ? real.setInterval : real.setTimeout)(() => {
    turn.noteFired();
    if (repeats) turn = new Turn(marks, site, milliseconds);
    run(handle);
  }, milliseconds);
  const { refresh } = handle;
  return withRefresh(handle, () => {
    turn = new Turn(marks, site, milliseconds);
    refresh.call(handle);
  });
}

// The agent gets a real timer that never fires, which keeps the process alive unless it is unref'd.
function startReplayed(marks, site, run, milliseconds, repeats) {
  const handle = real.setTimeout(() => {}, NEVER);
  let keeper = handle;
  let turn;
  let isCleared = false;
  const fire = AsyncResource.bind(() => {
    if (keeper._destroyed) return; // It was cleared by its number, or by a method of its own.
    turn.noteFired();
    if (repeats) startTurn();
    else real.clearTimeout(keeper);
    run(handle);
  });
  function startTurn() {
    turn?.cancel();
    turn = new Turn(marks, site, milliseconds);
    turn.start(fire);
  }
  steered.set(handle, () => {
    isCleared = true;
    turn.cancel();
    real.clearTimeout(keeper);
  });
  startTurn();
  return withRefresh(handle, () => {
    if (isCleared) return;
    if (keeper._destroyed) {
      keeper = real.setTimeout(() => {}, NEVER);
      if (!handle.hasRef()) keeper.unref();
    }
    startTurn();
  });
}

function withRefresh(handle, refresh) {
  const value = () => (refresh(), handle);
  return Object.defineProperty(handle, "refresh", { value, configurable: true, writable: true });
}

module.exports = function hookTimers(marks) {
  if (marks.isLegacy) return;
  const start = marks.isReplay ? startReplayed : startRecorded;
  const findTimedSite = (entry, milliseconds) =>
    milliseconds >= MIN_MILLISECONDS && milliseconds <= NEVER && findSite(entry);

  for (const name of ["setTimeout", "setInterval"]) {
    const set = (callback, milliseconds, ...args) => {
      const site = typeof callback === "function" && findTimedSite(set, milliseconds);
      if (!site) return real[name](callback, milliseconds, ...args);
      const run = (handle) => callback.apply(handle, args);
      return start(marks, site, run, Number(milliseconds), name === "setInterval");
    };
    globalThis[name] = timers[name] = Object.defineProperty(set, "name", { value: name });
  }
  for (const name of ["clearTimeout", "clearInterval"]) {
    globalThis[name] = timers[name] = (handle) => {
      steered.get(handle)?.();
      real[name](handle);
    };
  }

  const realSleep = promises.setTimeout;
  promises.setTimeout = function sleep(milliseconds, value, options = {}) {
    const site = !options?.signal?.aborted && findTimedSite(sleep, milliseconds);
    if (!site) return realSleep(milliseconds, value, options);
    // The real one waits only for the signal, so that an abort gives Node's own error.
    const fired = new AbortController();
    const signal = AbortSignal.any([fired.signal, ...(options.signal ? [options.signal] : [])]);
    const handle = start(marks, site, () => fired.abort(), Number(milliseconds), false).unref();
    return realSleep(NEVER, undefined, { ...options, signal }).catch((error) => {
      if (fired.signal.aborted) return value;
      clearTimeout(handle);
      throw error;
    });
  };
  if (!AbortSignal.any) promises.setTimeout = realSleep; // Before Node 20.
  setTimeout[promisify.custom] = promises.setTimeout;

  const realTimeout = AbortSignal.timeout;
  AbortSignal.timeout = function timeout(milliseconds) {
    const site = Number.isInteger(milliseconds) && findTimedSite(timeout, milliseconds);
    if (!site) return realTimeout.call(AbortSignal, milliseconds);
    const controller = new AbortController();
    const reason = () => new DOMException("The operation was aborted due to timeout", "TimeoutError");
    start(marks, site, () => controller.abort(reason()), milliseconds, false).unref();
    return controller.signal;
  };
};
