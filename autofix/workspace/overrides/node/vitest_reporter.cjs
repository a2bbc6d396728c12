"use strict";
const report = require("./report.cjs");

const traceOf = (errors) => (errors || []).map((e) => `${e.stack || e.message}\n${e.diff || ""}`).join("\n");

function statusOf(test) {
  const { state, retryCount } = test.result || {};
  if (state === "pass") return retryCount ? "flaky" : "passed";
  return state === "fail" ? "failed" : "skipped";
}

function walk(file, task, titles) {
  const trace = traceOf(task.result && task.result.errors);
  const write = (status) => report.result(file.filepath, titles, status, trace, file.projectName);
  if (!task.tasks) return write(statusOf(task));
  if (trace) write(task.tasks.length ? "errored" : "unloadable");
  for (const inner of task.tasks) walk(file, inner, [...titles, inner.name]);
}

module.exports = class {
  onInit(vitest) {
    this.vitest = vitest;
    report.start();
  }

  // Vitest 3 calls both this and the next; earlier ones only the next, and later ones only this.
  onTestRunEnd() {
    this.onFinished();
  }

  onFinished() {
    if (this.hasEnded) return;
    this.hasEnded = true;
    const { state } = this.vitest;
    for (const file of state.getFiles()) walk(file, file, []);
    const unhandled = traceOf(state.getUnhandledErrors());
    if (unhandled) report.result("", ["errors outside any test"], "errored", unhandled);
    // A worker that dies leaves its file as it was.
    report.end(state.getFiles().every((file) => !["run", "queued"].includes(file.result?.state)));
  }
};
