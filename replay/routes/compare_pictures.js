// Given one picture as a data: URL, returns its size. Given two, returns the share of their cells
// that have the same colour. Cells that are background in both do not count, or a blank page
// would match most pages.
async (recordedUrl, frozenUrl) => {
  const CELL = 8;
  const TOLERANCE = 12; // Of 255. It allows for JPEG, and for the smoothing of text.
  // A page's Content-Security-Policy may forbid data: URLs, but has no say over a Blob.
  const decode = (url) => {
    const bytes = Uint8Array.from(atob(url.split(",")[1]), (letter) => letter.charCodeAt(0));
    return createImageBitmap(new Blob([bytes]));
  };
  const recorded = await decode(recordedUrl);
  if (!frozenUrl) return [recorded.width, recorded.height];
  const frozen = await decode(frozenUrl);
  const { width, height } = frozen;
  const columns = Math.ceil(width / CELL);

  const cellsOf = (picture) => {
    const canvas = new OffscreenCanvas(width, height).getContext("2d");
    canvas.drawImage(picture, 0, 0, width, height);
    const { data } = canvas.getImageData(0, 0, width, height);
    const cells = Array.from({ length: columns * Math.ceil(height / CELL) }, () => [0, 0, 0, 0]);
    for (let pixel = 0; pixel < width * height; pixel++) {
      const row = Math.floor(pixel / width / CELL);
      const cell = cells[row * columns + Math.floor((pixel % width) / CELL)];
      for (let colour = 0; colour < 3; colour++) cell[colour] += data[4 * pixel + colour];
      cell[3]++;
    }
    return cells.map((cell) => cell.slice(0, 3).map((sum) => sum / cell[3]));
  };
  const isSame = (one, other) => one.every((value, at) => Math.abs(value - other[at]) <= TOLERANCE);

  const [before, now] = [recorded, frozen].map(cellsOf);
  const counts = new Map();
  for (const cell of before) {
    const colour = cell.map(Math.round).join();
    counts.set(colour, (counts.get(colour) ?? 0) + 1);
  }
  const background = [...counts].reduce((most, it) => (it[1] > most[1] ? it : most))[0].split(",");
  const drawn = [...before.keys()].filter(
    (at) => !isSame(before[at], background) || !isSame(now[at], background),
  );
  return drawn.length ? drawn.filter((at) => isSame(before[at], now[at])).length / drawn.length : 1;
}
