// The data. It follows this script as inert elements, each with lines of one file.
//
// The browser needs seconds to read a large file, so nothing here waits for its end. What a table
// and a list of steps need comes first, and a long text or a picture is parsed only when it is shown.

const REFERENCE = /^⟦=([1-9]\d{0,8})⟧$/;

class Blocks {
  #byFile = new Map();
  #waiting = new Map();
  #last;
  #isComplete = false;

  /** `script` is the element after which the blocks will come. */
  constructor(script) {
    this.#last = script;
    new MutationObserver(() => this.#takeNew()).observe(script.parentNode, { childList: true });
    document.addEventListener("DOMContentLoaded", () => {
      this.#takeNew();
      this.#isComplete = true;
      for (const resolve of [...this.#waiting.values()].flat()) resolve();
    });
  }

  #takeNew() {
    // A block is whole once the line break after it has been read.
    for (let next; (next = this.#last.nextElementSibling)?.nextSibling; this.#last = next) {
      const { file } = next.dataset;
      if (!this.#byFile.has(file)) this.#byFile.set(file, []);
      const key = `${file} ${this.#byFile.get(file).push(next) - 1}`;
      for (const resolve of this.#waiting.get(key) ?? []) resolve();
      this.#waiting.delete(key);
    }
  }

  /** The text of a file's block, once the browser has come to it. */
  async read(file, index = 0) {
    if (!this.#byFile.get(file)?.[index] && !this.#isComplete) {
      const key = `${file} ${index}`;
      await new Promise((resolve) =>
        this.#waiting.set(key, [...(this.#waiting.get(key) ?? []), resolve]),
      );
    }
    const block = this.#byFile.get(file)?.[index];
    if (!block) throw new Error(`the report lacks part of ${file}. It may have been cut short.`);
    return block.textContent;
  }

  async readLines(file) {
    return (await this.read(file)).split("\n").filter(Boolean);
  }
}

const blocks = new Blocks(document.currentScript);

/** The long texts and repeated messages, for which a record has a reference such as ⟦=12⟧. */
class Parts {
  constructor(file) {
    this.file = file;
  }

  static isReference = (value) =>
    typeof value === "string" && value.length < 16 && REFERENCE.test(value);

  /** What a reference stands for, which may hold more references. Any other value is left as it is. */
  async resolve(value) {
    if (!Parts.isReference(value)) return value;
    return parseJson(await blocks.read(this.file, Number(REFERENCE.exec(value)[1]) - 1));
  }

  /** A copy of a value with every part in its place. Pictures stay as references, as they are large. */
  async expand(value) {
    value = await this.resolve(value);
    if (typeof value !== "object" || value === null) return value;
    const copy = Array.isArray(value) ? [...value] : { ...value };
    for (const [key, item] of Object.entries(value)) {
      const mayHaveParts = Parts.isReference(item) || (typeof item === "object" && item !== null);
      if (mayHaveParts && key !== "image" && key !== "images") copy[key] = await this.expand(item);
    }
    return copy;
  }
}
