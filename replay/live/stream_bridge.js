// Stands in for WebSocket, and lets a reply stream, on frozen pages. DevTools can answer neither a
// socket nor a body that comes in pieces. stream_bridge.py is the other end.
(page) => {
  const HEADER = "x-stillframe-stream";
  const encode = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const decode = (text) => Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
  const receivers = new Map();
  page.handlers.stream = ({ id, ...event }) => receivers.get(id)?.(event);
  const open = (details, receive) => {
    const id = receivers.size + 1;
    receivers.set(id, receive);
    page.report("open", { id, ...details });
    return id;
  };

  const replace = (name, make) =>
    Object.defineProperty(globalThis, name, { value: make(), writable: true, configurable: true });

  const define = (Class, states, events) => {
    states.forEach((state, number) => (Class[state] = Class.prototype[state] = number));
    Object.defineProperty(Class.prototype, Symbol.toStringTag, { value: Class.name });
    for (const type of events) {
      const handlers = new WeakMap();
      Object.defineProperty(Class.prototype, `on${type}`, {
        configurable: true,
        get() {
          return handlers.get(this) ?? null;
        },
        set(handler) {
          if (!handlers.has(this))
            this.addEventListener(type, (event) => handlers.get(this)?.call(this, event));
          handlers.set(this, handler);
        },
      });
    }
    return Class;
  };

  replace("WebSocket", () => {
    class WebSocket extends EventTarget {
      readyState = 0;
      binaryType = "blob";
      bufferedAmount = 0;
      protocol = "";
      extensions = "";
      #id;
      #sent = Promise.resolve(); // A Blob takes time to read, and must keep its turn.

      constructor(url) {
        super();
        this.url = new URL(url, location.href).href.replace(/^http/, "ws");
        this.#id = open({ url: this.url }, (event) => this.#receive(event));
      }

      send(data) {
        if (this.readyState === 0) throw new DOMException("Still connecting.", "InvalidStateError");
        if (this.readyState !== 1) return;
        const binary =
          data instanceof Blob || data instanceof ArrayBuffer || ArrayBuffer.isView(data);
        const blob = binary && new Blob([data]);
        this.#sent = this.#sent.then(async () => {
          const body = binary ? encode(new Uint8Array(await blob.arrayBuffer())) : `${data}`;
          page.report("send", { id: this.#id, binary, body });
        });
      }

      close(code = 1005, reason = "") {
        if (this.readyState > 1) return;
        this.readyState = 2;
        this.#sent.then(() => {
          page.report("close", { id: this.#id });
          setTimeout(() => this.#closed({ code, reason, wasClean: true }));
        });
      }

      #receive({ type, protocol, binary, body }) {
        if (this.readyState > 1) return;
        if (type === "open") {
          Object.assign(this, { readyState: 1, protocol });
          this.dispatchEvent(new Event("open"));
        } else if (type === "data") {
          const bytes = decode(body);
          let data = binary ? bytes.buffer : new TextDecoder().decode(bytes);
          if (binary && this.binaryType === "blob") data = new Blob([data]);
          this.dispatchEvent(new MessageEvent("message", { data, origin: new URL(this.url).origin }));
        } else {
          this.readyState = 3;
          this.dispatchEvent(new Event("error"));
          this.#closed({ code: 1006 });
        }
      }

      #closed(details) {
        this.readyState = 3;
        this.dispatchEvent(new CloseEvent("close", details));
      }
    }
    const states = ["CONNECTING", "OPEN", "CLOSING", "CLOSED"];
    return define(WebSocket, states, ["open", "message", "error", "close"]);
  });

  // The request goes the usual way. A header in its reply says that the body is yet to come.
  const withStream = (response, signal) => {
    const stream = response.headers.get(HEADER);
    if (!stream) return response;
    let id;
    const close = () => (receivers.set(id, null), page.report("close", { id }));
    const start = (controller) => {
      id = open({ stream }, ({ type, body }) =>
        type === "data" ? controller.enqueue(decode(body)) : controller.close(),
      );
      signal?.addEventListener("abort", () => (close(), controller.error(signal.reason)));
    };
    const streamed = new Response(new ReadableStream({ start, cancel: close }), response);
    streamed.headers.delete(HEADER);
    for (const name of ["url", "redirected", "type"])
      Object.defineProperty(streamed, name, { value: response[name] });
    return streamed;
  };
  const realFetch = globalThis.fetch;
  const fetch = async (input, ...rest) =>
    withStream(await realFetch(input, ...rest), rest[0]?.signal ?? input?.signal);
  replace("fetch", () => fetch);

  replace("EventSource", () => {
    class EventSource extends EventTarget {
      readyState = 0;
      #stop = new AbortController();
      #lastEventId = "";
      #retry = 3000;

      constructor(url, { withCredentials = false } = {}) {
        super();
        Object.assign(this, { url: new URL(url, location.href).href, withCredentials });
        this.#connect();
      }

      close() {
        this.readyState = 2;
        this.#stop.abort();
      }

      async #connect() {
        if (this.readyState === 2) return;
        let isRefused = false;
        try {
          const response = await fetch(this.url, {
            headers: { accept: "text/event-stream" },
            credentials: this.withCredentials ? "include" : "same-origin",
            signal: this.#stop.signal,
          });
          isRefused = response.status !== 200;
          if (!isRefused) await this.#read(response.body);
        } catch {
          // As after the end of a stream, it tries again.
        }
        if (this.readyState === 2) return;
        this.readyState = isRefused ? 2 : 0;
        this.dispatchEvent(new Event("error"));
        setTimeout(() => this.#connect(), this.#retry);
      }

      async #read(body) {
        this.readyState = 1;
        this.dispatchEvent(new Event("open"));
        let [rest, type, data] = ["", "", []];
        for await (const text of body.pipeThrough(new TextDecoderStream())) {
          const lines = (rest + text).split(/\r\n|\n|\r(?!$)/);
          rest = lines.pop();
          for (const line of lines) {
            const [, field, value] = line.match(/^([^:]*):? ?(.*)$/s);
            if (field === "data") data.push(value);
            else if (field === "event") type = value;
            else if (field === "id") this.#lastEventId = value;
            else if (field === "retry" && /^\d+$/.test(value)) this.#retry = Number(value);
            if (line) continue;
            const details = { lastEventId: this.#lastEventId, origin: new URL(this.url).origin };
            if (data.length && this.readyState === 1)
              this.dispatchEvent(
                new MessageEvent(type || "message", { data: data.join("\n"), ...details }),
              );
            [type, data] = ["", []];
          }
        }
      }
    }
    return define(EventSource, ["CONNECTING", "OPEN", "CLOSED"], ["open", "message", "error"]);
  });
}
