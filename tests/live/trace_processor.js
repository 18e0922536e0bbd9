// Runs Perfetto's trace processor, which is built as a browser's worker, on the requests in stdin.
// Usage: node trace_processor.js FOLDER
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const read = (name) => fs.readFileSync(path.join(process.argv[2], name));
globalThis.self = globalThis;
globalThis.location = { href: "file:///" };
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class {
  open(_method, name) {
    this.response = read(name);
  }
  send() {}
};
console.log = console.error;
// It refuses to start if it sees Node's `process`.
const { stdout } = process;
const source = read("engine_bundle.js").toString();
vm.runInThisContext(`(function (process) { ${source} })`)(undefined);

const port = { postMessage: (bytes) => stdout.write(bytes) };
self.onmessage({ data: port });
setTimeout(() => port.onmessage({ data: new Uint8Array(fs.readFileSync(0)) }));
