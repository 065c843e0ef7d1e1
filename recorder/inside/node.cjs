// Keeps a Node agent's connections and child processes in the session. See docs/capture.md.
// Node loads this through NODE_OPTIONS. Playwright's driver is Node in every language.
"use strict";

const fs = require("fs");
const path = require("path");

const session = process.env.STILLFRAME_SESSION;
const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

function report(fields) {
  try {
    fs.appendFileSync(path.join(session, "reports"), `${JSON.stringify(fields)}\n`);
  } catch {
    // The session is over.
  }
}

// Our proxy is for programs that have no hook.
function hideProxy() {
  for (const name of PROXY_VARIABLES) {
    if (process.env[name]?.startsWith("http://stillframe:")) delete process.env[name];
  }
}

// The question about a Unix socket, unless it is one of ours.
function askAboutUnix(file) {
  if (!file || typeof file !== "string" || file.startsWith(session + path.sep)) return null;
  return { ask: "unix", path: file[0] === "\0" ? file.replaceAll("\0", "@") : path.resolve(file) };
}

function hookConnections(settings) {
  const net = require("net");
  const { connect } = net.Socket.prototype;

  function ask(question, onAnswer) {
    let text = "";
    const line = connect.call(new net.Socket(), { path: path.join(session, "gateway") });
    line.on("data", (data) => (text += data));
    line.on("error", () => {}); // The session is over, so the answer is empty.
    line.on("close", () => onAnswer(JSON.parse(text || "{}")));
    line.write(`${JSON.stringify(question)}\n`);
  }

  net.Socket.prototype.connect = function (...args) {
    const given = args.flat();
    const isObject = typeof given[0] === "object";
    const options = isObject ? given[0] : { port: given[0], host: given[1] };
    const host = (typeof options?.host === "string" && options.host) || "localhost";
    const port = Number(options?.port);
    const isTcp = !options?.path && Number.isInteger(port) && port > 0 && port < 65536;
    const file = isObject ? options?.path : Number.isNaN(port) && given[0];
    const question = isTcp
      ? !settings.own_addresses.includes(`${host}:${port}`) && { ask: "connect", host, port }
      : askAboutUnix(file);
    if (!question) return connect.apply(this, args);
    // While a socket is connecting, Node holds back what is written to it.
    this.connecting = true;
    ask({ ...question, pid: process.pid }, (answer) => {
      if (this.destroyed) return;
      if (answer.error) {
        const syscall = answer.error === "ENOTFOUND" ? "getaddrinfo" : "connect";
        const error = new Error(`${syscall} ${answer.error} ${isTcp ? `${host}:${port}` : file}`);
        const target = isTcp ? { address: host, port } : { address: file };
        this.destroy(Object.assign(error, { code: answer.error, syscall, ...target }));
      } else if (answer.port) {
        const redirected = { ...options, host: "127.0.0.1", port: answer.port, family: 4 };
        connect.call(this, redirected, given.find((argument) => typeof argument === "function"));
      } else {
        connect.apply(this, args);
      }
    });
    return this;
  };
}

// Trust the run's authority, and have the service checked as the agent would check it.
function hookTls(settings) {
  const tls = require("tls");
  const { connect } = tls;
  const reported = new Map();
  tls.connect = function (...args) {
    const position = args.findIndex((argument) => argument && typeof argument === "object");
    const options = args[position] ?? {};
    const host = options.servername || options.host || args.find((word) => typeof word === "string");
    const authorities = [options.ca ?? []].flat().map(String);
    const fields = JSON.stringify({
      host: String(host ?? "localhost").toLowerCase(),
      verifies: options.rejectUnauthorized ?? process.env.NODE_TLS_REJECT_UNAUTHORIZED !== "0",
      authorities,
      // A ready-made context cannot be looked into, so its connection is left unopened too.
      has_certificate: Boolean(options.cert || options.pfx || options.secureContext),
    });
    if (reported.get(host) !== fields) report({ report: "tls", ...JSON.parse(fields) });
    reported.set(host, fields);
    if (authorities.length) args[position] = { ...options, ca: [...authorities, settings.authority] };
    return connect.apply(this, args);
  };
}

function joinSession(given, settings) {
  const variables = { ...given };
  for (const [name, [separator, part]] of Object.entries(settings.variable_parts)) {
    if (!variables[name]?.includes(part)) {
      variables[name] = [part, variables[name]].filter(Boolean).join(separator);
    }
  }
  if (!PROXY_VARIABLES.some((name) => name in variables)) {
    Object.assign(variables, settings.proxy_variables);
  }
  return { ...settings.variables, ...variables };
}

function isInstalled(program, cwd, searchPath = "/usr/bin:/bin") {
  const folders = program.includes("/") ? [cwd ?? "."] : searchPath.split(":");
  return folders.some((folder) => fs.existsSync(path.resolve(String(folder), program)));
}

function hookProcesses(settings) {
  const childProcess = require("child_process");
  const { prototype } = childProcess.ChildProcess;
  const { spawn } = prototype;

  function reportStart(command, isWrapped, variables) {
    const ours = settings.proxy_variables.https_proxy;
    const hasOwnProxy = PROXY_VARIABLES.some((name) => variables[name] !== ours);
    report({ report: "started", command, is_wrapped: isWrapped, has_own_proxy: hasOwnProxy });
  }

  function mayBeService(command, hasPipes) {
    if (!settings.captures_all) return command.includes("--remote-debugging-pipe");
    return hasPipes || new RegExp(settings.browser_pattern).test(command.join(" "));
  }

  prototype.spawn = function (options) {
    const pairs = (options.envPairs ?? []).map((pair) => pair.split(/=(.*)/s, 2));
    const variables = joinSession(Object.fromEntries(pairs), settings);
    const envPairs = Object.entries(variables).map((pair) => pair.join("="));
    const command = [options.file, ...(options.args ?? []).slice(1)].map(String);
    const streams = Array.isArray(options.stdio) ? options.stdio : [options.stdio, options.stdio];
    const { stack } = new Error();
    // `exec` and `execFile` always have pipes, and only collect the output.
    const hasPipes =
      [0, 1].every((n) => ["pipe", "overlapped"].includes(streams[n] ?? "pipe")) &&
      !/execFile \(node:child_process/.test(stack);
    const isWrapped =
      mayBeService(command, hasPipes) &&
      (isInstalled(command[0], options.cwd, variables.PATH) ||
        settings.replayed_programs.includes(path.basename(command[0])));
    reportStart(command, isWrapped, variables);
    if (!isWrapped) return spawn.call(this, { ...options, envPairs });

    const isMcpClient = /node_modules\/\S*(mcp|modelcontextprotocol)/.test(stack);
    const isBrowser = command.some((word) => word.startsWith("--remote-debugging-p"));
    const stdio = !hasPipes || isBrowser ? "none" : isMcpClient ? "mcp" : "pipes";
    const args = [...settings.launcher, stdio, ...command];
    const result = spawn.call(this, { ...options, file: args[0], args, envPairs });
    Object.assign(this, { spawnfile: options.file, spawnargs: options.args });
    return result;
  };

  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    const real = childProcess[name];
    childProcess[name] = function (program, ...rest) {
      const args = Array.isArray(rest[0]) ? rest[0] : [];
      const options = rest.find((item) => item && !Array.isArray(item)) ?? {};
      const words = [program, ...args].map(String);
      const hasShell = name === "execSync" || options.shell;
      const joined = { ...options, env: joinSession(options.env ?? process.env, settings) };
      const command = hasShell ? ["/bin/sh", "-c", words.join(" ")] : words;
      const isWrapped =
        !hasShell && mayBeService(words, false) && isInstalled(words[0], options.cwd, joined.env.PATH);
      reportStart(command, isWrapped, joined.env);
      if (isWrapped) {
        const [python, ...launcher] = settings.launcher;
        return real(python, [...launcher, "none", ...words], joined);
      }
      return name === "execSync" ? real(program, joined) : real(program, args, joined);
    };
  }
}

// An MCP server has left the session. If pages are captured or served, its browser is still needed.
function hookBrowserStart(folder) {
  const { launcher } = JSON.parse(fs.readFileSync(path.join(folder, "settings"), "utf8"));
  const { prototype } = require("child_process").ChildProcess;
  const { spawn } = prototype;
  prototype.spawn = function (options) {
    const command = [options.file, ...(options.args ?? []).slice(1)].map(String);
    if (!command.includes("--remote-debugging-pipe") || !fs.existsSync(folder))
      return spawn.call(this, options);
    const args = [...launcher, "none", ...command];
    return spawn.call(this, { ...options, file: args[0], args });
  };
}

const pagesSession = process.env.STILLFRAME_PAGES_SESSION;
if (!session && pagesSession && fs.existsSync(path.join(pagesSession, "settings"))) {
  hookBrowserStart(pagesSession);
}
if (session && fs.existsSync(path.join(session, "settings"))) {
  const settings = JSON.parse(fs.readFileSync(path.join(session, "settings"), "utf8"));
  const marks = new (require("./marks.cjs").Marks)(session);
  require("./clock.cjs")(marks);
  require("./timers.cjs")(marks); // First, so that its own connections are not looked at.
  hideProxy();
  require("./code.cjs").install(session);
  hookConnections(settings);
  if (settings.authority) hookTls(settings);
  hookProcesses(settings);
  require("./random.cjs")(session);
  require("module").syncBuiltinESMExports();
}
