// A reporter for node:test. Node.js reads its options before any module, so it is started again.
"use strict";
const { spawnSync } = require("child_process");
const { fileURLToPath } = require("url");
const report = require("./report.cjs");

function statusOf({ skip, todo, details }, type) {
  if (skip !== undefined || todo !== undefined) return "skipped";
  if (type === "test:pass") return "passed";
  return details.type === "suite" || details.error.failureType === "hookFailed" ? "errored" : "failed";
}

module.exports = async function* (events) {
  const titles = [];
  const errorOutput = {};
  const filesWithTests = new Set();
  let isComplete = true;
  report.start();
  for await (const { type, data } of events) {
    const file = (data.file || "").startsWith("file:") ? fileURLToPath(data.file) : data.file || "";
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:stderr") errorOutput[file] = (errorOutput[file] || "") + data.message;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error } = data.details;
    // A file has a result of its own if it has no tests, or if its process has failed.
    if (data.nesting === 0 && data.line === 1 && file.endsWith(data.name)) {
      if (type === "test:fail" && filesWithTests.has(file)) isComplete = false;
      report.result(file, [], statusOf(data, type), errorOutput[file]);
    } else if (data.details.type !== "suite" || (error && error.failureType !== "subtestsFailed")) {
      filesWithTests.add(file);
      const trace = error && ((error.cause && error.cause.stack) || error.message);
      report.result(file, titles.slice(0, data.nesting + 1), statusOf(data, type), trace);
    }
  }
  report.end(isComplete);
};

module.exports.install = () => {
  const { only, skip } = report.selection;
  const count = (flag) => process.execArgv.filter((word) => word.split("=")[0] === flag).length;
  const ours = count("--test-reporter") ? [] : ["--test-reporter=spec"];
  if (!count("--test-reporter-destination")) ours.push("--test-reporter-destination=stdout");
  ours.push(`--test-reporter=${__filename}`, "--test-reporter-destination=/dev/null");
  // A subtest runs only if the test around it does, so the outermost title selects it.
  if (only.length && only.every(([, name]) => name)) {
    ours.push(...only.map(([, name]) => `--test-name-pattern=^${report.escaped(name.split(" > ")[0])}($| > )`));
  }
  if (skip.length && process.allowedNodeEnvironmentFlags.has("--test-skip-pattern")) {
    ours.push(...skip.map(([, name]) => `--test-skip-pattern=^${report.escaped(name.replace(/ > /g, " "))}$`));
  }
  const files = count("--test") ? report.ownFiles() : [];
  const words = [...process.execArgv, ...ours, ...(files.length ? files : process.argv.slice(1))];
  report.leaveEnvironment();
  const env = { ...process.env, AUTOFIX_NODE_TEST_REPORTS: report.folder };
  process.exit(spawnSync(process.execPath, words, { stdio: "inherit", env }).status ?? 1);
};
