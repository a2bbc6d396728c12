// Adds itself to Jest's command line, as a reporter.
"use strict";
const { existsSync } = require("fs");
const report = require("./report.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

module.exports = class {
  static install() {
    const pattern = report.titlePattern();
    const files = report.ownFiles();
    const replaced = pattern ? /^(-t|--testNamePattern|--test-name-pattern)$/ : /^$/;
    const words = report.without(process.argv.slice(2), /^(-b|--bail|--watch(All)?)$/, replaced);
    const ours = ["--bail=0", "--watchAll=false", `--reporters=${__filename}`];
    if (!words.some((word) => word.startsWith("--reporters"))) ours.push("--reporters=default");
    // Its usual place is /tmp, which a sandbox empties.
    if (existsSync("node_modules") && !words.some((word) => word.startsWith("--cache"))) {
      ours.push(`--cacheDirectory=${process.cwd()}/node_modules/.cache/autofix-jest`);
    }
    if (pattern) ours.push(`--testNamePattern=${pattern}`);
    if (files.length) ours.push("--passWithNoTests");
    const paths = words.includes("--runTestsByPath") ? files : files.map(report.escaped);
    // Files go first, where no option can take them for its values.
    process.argv.splice(2, Infinity, ...paths, ...words, ...ours);
    report.leaveEnvironment();
  }

  onRunStart() {
    report.start();
  }

  onTestResult(_, { testFilePath, testResults, testExecError, failureMessage, displayName }) {
    const project = displayName && displayName.name;
    if (testExecError) report.result(testFilePath, [], "unloadable", failureMessage, project);
    for (const test of testResults) {
      const isFlaky = test.status === "passed" && test.invocations > 1;
      const status = isFlaky ? "flaky" : STATUSES[test.status] || "skipped";
      const titles = [...test.ancestorTitles, test.title];
      report.result(testFilePath, titles, status, test.failureMessages.join("\n"), project);
    }
  }

  onRunComplete(_, results) {
    report.end(!results.wasInterrupted);
  }
};
