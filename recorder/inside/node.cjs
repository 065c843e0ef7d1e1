// Node loads this through NODE_OPTIONS. Playwright's driver is Node in every language, so this is
// also where a browser that Playwright launches gets its tap.
"use strict";

const fs = require("fs");
const path = require("path");
const session = process.env.STILLFRAME_SESSION;

function tapLaunchedBrowsers() {
  const { prototype } = require("child_process").ChildProcess;
  const { spawn } = prototype;
  const python = fs.readFileSync(path.join(session, "python"), "utf8");
  prototype.spawn = function (options) {
    if (!options.args?.includes("--remote-debugging-pipe")) return spawn.call(this, options);
    const wrapper = [python, "-I", "-S", path.join(__dirname, "pipe.py"), options.file];
    return spawn.call(this, {
      ...options,
      file: python,
      args: [...wrapper, ...options.args.slice(1)],
      envPairs: [...options.envPairs, `STILLFRAME_SESSION=${session}`],
    });
  };
}

function reportUntappedConnections() {
  const net = require("net");
  const taps = fs.readFileSync(path.join(session, "taps"), "utf8").split("\n");
  const known = new Set(taps.map((line) => line.split(" ")[0]));
  const proxied = new Map(taps.map((line) => line.split(" ").reverse()));
  const { connect } = net.Socket.prototype;
  const { listen } = net.Server.prototype;

  net.Server.prototype.listen = function (...args) {
    this.once("listening", () => known.add(`127.0.0.1:${this.address()?.port}`));
    return listen.apply(this, args);
  };

  net.Socket.prototype.connect = function (...args) {
    const [first, second] = args.flat();
    const options = typeof first === "object" ? first : { port: first, host: second };
    if (!(options?.port > 0)) return connect.apply(this, args);
    const host = typeof options.host === "string" ? options.host : "localhost";
    // Node's own clients ignore HTTPS_PROXY, so a host named by --proxy is reached directly.
    const tap = this.encrypted && (proxied.get(`${host}:${options.port}`) ?? proxied.get(host));
    if (tap) {
      const [address, port] = tap.split(":");
      return connect.call(this, { ...options, host: address, port: Number(port) }, second);
    }
    const reached = `${host === "localhost" ? "127.0.0.1" : host}:${options.port}`;
    if (!known.has(reached) && fs.existsSync(session)) {
      known.add(reached);
      fs.appendFileSync(path.join(session, "reached"), `${reached}\n`);
    }
    return connect.apply(this, args);
  };
}

if (session && fs.existsSync(session)) {
  tapLaunchedBrowsers();
  reportUntappedConnections();
}
