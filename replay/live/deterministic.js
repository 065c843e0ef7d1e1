// Gives a document or worker a clock and random numbers that are the same on every run.
(start, seed) => {
  const installed = Symbol.for("stillframe");
  if (Date[installed]) return;

  // A worker runs this before it is whole, and reading `location` or `crypto` then crashes the tab.
  let state;
  const next = () => {
    if (!state) {
      // The address goes into the seed, so that two pages do not invent the same id.
      const address = location.protocol === "blob:" ? "" : location.href;
      const hash = (sum, char) => Math.imul(sum, 31) + char.charCodeAt(0);
      state = [...address].reduce(hash, seed) | 1;
    }
    // xorshift32
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state >>> 0;
  };
  Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
  const digit = (type) => (type === "x" ? next() >>> 28 : 8 + (next() >>> 30)).toString(16);
  const seeded = (crypto) => {
    crypto.getRandomValues = (array) => {
      const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
      bytes.forEach((_, index) => (bytes[index] = next() >>> 24));
      return array;
    };
    if (crypto.randomUUID)
      crypto.randomUUID = () => "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, digit);
    return crypto;
  };
  const realCrypto = globalThis.__lookupGetter__("crypto");
  let seededCrypto;
  Object.defineProperty(globalThis, "crypto", {
    configurable: true,
    get: () => (seededCrypto ??= seeded(realCrypto.call(globalThis))),
  });

  // A clock that stood still would hang busy loops, animations and debouncing. This one moves a
  // little with each reading, and by the length of each timer that fires.
  let elapsed = 0;
  const now = () => start + Math.floor((elapsed += 1 / 64));
  for (const name of ["setTimeout", "setInterval", "requestAnimationFrame"]) {
    if (!globalThis[name]) continue;
    globalThis[name] = new Proxy(globalThis[name], {
      apply(real, self, [callback, ...rest]) {
        if (typeof callback !== "function") return real.call(self, callback, ...rest);
        const delay = name === "requestAnimationFrame" ? 16 : Number(rest[0]) || 0;
        let due = elapsed;
        const timed = function (...args) {
          elapsed = Math.max(elapsed, (due += delay));
          return callback.apply(this, args);
        };
        return real.call(self, timed, ...rest);
      },
    });
  }
  const RealDate = Date;
  RealDate.now = now;
  RealDate[installed] = true;
  RealDate.prototype.constructor = globalThis.Date = new Proxy(RealDate, {
    apply: () => new RealDate(now()).toString(),
    construct: (_, args, type) =>
      Reflect.construct(RealDate, args.length ? args : [now()], type),
  });
}
