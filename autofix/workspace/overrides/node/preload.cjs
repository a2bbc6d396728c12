// Loaded by every Node.js that a check starts. If that is a test runner, it gets its adapter.
"use strict";
const fs = require("fs");

const ADAPTERS = [
  [/\/(jest(-cli)?\/bin\/jest\.js|(react-scripts|craco\/dist)\/scripts\/test\.js)$/, "./jest.cjs"],
  [/\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/, "./vitest.cjs"],
  [/\/mocha\/(bin\/_?mocha|lib\/cli\/cli)(\.c?js)?$/, "./mocha.cjs"],
  [/\/(bin|dist)\/pnpm\.[cm]?js$/, "./pnpm.cjs"],
];

function choose() {
  if (process.execArgv.includes("--test")) return ["./node_test.cjs"];
  const named = process.argv[1];
  if (!named || !fs.existsSync(named) || !fs.statSync(named).isFile()) return [];
  const program = fs.realpathSync(named);
  const known = ADAPTERS.find(([pattern]) => pattern.test(program));
  if (known) return [known[1], program];
  const isTest = (text) => /(from|require\()\s*["']node:test["']/.test(text) && !/\brun\(/.test(text);
  const isOwn = !program.includes("/node_modules/");
  return isOwn && isTest(fs.readFileSync(program, "utf8")) ? ["./node_test.cjs"] : [];
}

if (process.env.AUTOFIX_REPORTS && require("worker_threads").isMainThread) {
  const [adapter, program] = choose();
  if (adapter) require(adapter).install(program);
}
