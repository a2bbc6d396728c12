// Listens to Mocha's runner beside the project's own reporter, since Mocha takes only one.
"use strict";
const path = require("path");
const report = require("./report.cjs");

function select(suite) {
  const { files, only, skip } = report.selection;
  const isAmong = (tests, test) =>
    tests.some(([file, name]) => file === test.file && ["", test.titlePath().join(" > ")].includes(name));
  const isSelected = (test) =>
    only.length ? isAmong(only, test) : !isAmong(skip, test) && (!files.length || files.includes(test.file));
  suite.bail(false);
  suite.tests = suite.tests.filter(isSelected);
  suite.suites.forEach(select);
}

function write(test, status, error) {
  const file = test.file || (test.parent && test.parent.file) || "";
  const titles = test.titlePath ? test.titlePath() : [test.title];
  report.result(file, titles, status, error && (error.stack || error.message));
}

exports.install = (program) => {
  const { Runner } = require(program.replace(/\/(bin|lib\/cli)\/[^/]+$/, ""));
  const { emit } = Runner.prototype;
  let first;
  // Mocha may start itself again, so the report begins only where the tests run.
  Runner.prototype.emit = function (event, test, error) {
    if (event === "start" && !first) {
      first = this;
      report.start();
      select(this.suite);
    } else if (this === first) {
      if (event === "pass") write(test, test.currentRetry() ? "flaky" : "passed");
      if (event === "pending") write(test, "skipped");
      if (event === "fail") write(test, test.type === "hook" ? "errored" : "failed", error);
      if (event === "end") report.end(!this._abort);
    }
    return emit.apply(this, arguments);
  };
  if (!report.selection.only.length) {
    process.argv.push(...report.ownFiles().map((file) => path.relative(process.cwd(), file)));
  }
};
