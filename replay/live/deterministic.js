// Gives a frozen document or worker a clock and a `crypto` that are the same on every run.
// It builds on recorder/pages/chance.js.
(page, { start }) => {
  const next = page.randomWords(2);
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
  // A worker runs this before it is whole, and reading `crypto` then crashes the tab.
  const realCrypto = globalThis.__lookupGetter__("crypto");
  let seededCrypto;
  Object.defineProperty(globalThis, "crypto", {
    configurable: true,
    get: () => (seededCrypto ??= seeded(realCrypto.call(globalThis))),
  });

  // The clock gives the recorded readings first. One that then stood still would hang busy loops,
  // animations and debouncing, so it moves a little with each reading, and with each timer.
  let elapsed = 0;
  let readings = 0;
  let base;
  page.setClock(() => {
    const { times } = page.visit();
    base ??= (times[0] ?? start) - Math.floor(elapsed);
    const recorded = times[readings++];
    elapsed = recorded ? Math.max(elapsed, recorded - base) : elapsed + 1 / 64;
    return recorded ?? base + Math.floor(elapsed);
  });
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
}
