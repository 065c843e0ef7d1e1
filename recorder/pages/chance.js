// Seeds Math.random in a document or worker, so that a frozen page can draw the same numbers.
//
// Each visit to an address has a nonce. While recording, that is drawn anew and reported, with the
// first readings of the clock. On frozen pages, `visits` has what was reported, by address.
(page, { secret, visits }) => {
  const realRandom = Math.random;

  // ChaCha8. Numbers that a page has shown must not give away the secret, or those it has not shown.
  const rotate = (word, bits) => (word << bits) | (word >>> (32 - bits));
  const block = (...position) => {
    const start = Int32Array.of(0x61707865, 0x3320646e, 0x79622d32, 0x6b206574, ...secret, ...position);
    const x = start.slice();
    const mix = (a, b, c, d) => {
      x[d] = rotate(x[d] ^ (x[a] += x[b]), 16);
      x[b] = rotate(x[b] ^ (x[c] += x[d]), 12);
      x[d] = rotate(x[d] ^ (x[a] += x[b]), 8);
      x[b] = rotate(x[b] ^ (x[c] += x[d]), 7);
    };
    for (let round = 0; round < 8; round++) {
      const slant = round % 2;
      for (let at = 0; at < 4; at++)
        mix(at, 4 + ((at + slant) % 4), 8 + ((at + 2 * slant) % 4), 12 + ((at + 3 * slant) % 4));
    }
    return x.map((word, at) => word + start[at]);
  };

  // A worker runs this before it is whole, and reading `location` then crashes the tab.
  let visit;
  page.visit = () => {
    if (visit) return visit;
    const url = location.protocol === "blob:" ? "" : location.href.split("#")[0];
    const hash = [...url].reduce((sum, char) => Math.imul(sum, 31) + char.charCodeAt(0), 0);
    const address = block(0, 0, hash, 0)[0]; // Keyed, since a URL may hold a secret.
    if (visits) {
      visit = { nonce: 0, times: [], ...visits[address], address };
      page.report("visit", { address });
    } else {
      visit = { nonce: (realRandom() * 2 ** 32) | 0, times: [], address };
      page.report("visit", { ...visit, zone: Intl.DateTimeFormat().resolvedOptions().timeZone });
    }
    return visit;
  };

  // Gives a function that draws 32 bits. Each stream, from 1 up, has numbers of its own.
  page.randomWords = (stream) => {
    let words;
    let drawn = 0;
    return () => {
      const { address, nonce } = page.visit();
      if (drawn % 16 === 0) words = block(drawn / 16, stream, address, nonce);
      return words[drawn++ % 16] >>> 0;
    };
  };
  const next = page.randomWords(1);
  Math.random = new Proxy(realRandom, {
    apply: () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53,
  });

  const RealDate = Date;
  const realNow = Date.now;
  page.setClock = (now) => {
    RealDate.now = new Proxy(realNow, { apply: () => now() });
    RealDate.prototype.constructor = globalThis.Date = new Proxy(RealDate, {
      apply: () => new RealDate(now()).toString(),
      construct: (_, args, type) => Reflect.construct(RealDate, args.length ? args : [now()], type),
    });
  };
  if (visits) return;

  // A live site needs the true time, for its tokens and for what it saves. So we only listen.
  const MAX_READINGS = 64;
  let readings = 0;
  const later = Promise.resolve();
  page.setClock(() => {
    const time = realNow();
    if (readings++ < MAX_READINGS && page.visit().times.push(time) === 1)
      later.then(() => page.report("visit", { ...visit, times: visit.times.splice(0) }));
    return time;
  });
}
