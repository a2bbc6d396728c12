// Adds the reporter to Vitest's command line.
"use strict";
const path = require("path");
const report = require("./report.cjs");

// Vitest loads a reporter's file through Vite, which may refuse one outside the project.
const REPORTER = "data:text/javascript,export%20default%20globalThis.autofixReporter";

exports.install = () => {
  if (["bench", "list", "init"].includes(process.argv[2])) return;
  const pattern = report.titlePattern();
  const files = report.ownFiles().map((file) => path.relative(process.cwd(), file));
  const dropped = files.length ? /^(-w|--watch|--run|--bail|--passWithNoTests)$/ : /^(-w|--watch|--run|--bail)$/;
  const words = report.without(process.argv.slice(2), dropped, pattern ? /^(-t|--testNamePattern)$/ : /^$/);
  if (["watch", "dev"].includes(words[0])) words[0] = "run";
  const ours = ["--run", `--reporter=${REPORTER}`];
  if (!words.some((word) => word.startsWith("--reporter"))) ours.push("--reporter=default");
  if (pattern) ours.push(`--testNamePattern=${pattern}`);
  if (files.length) ours.push("--passWithNoTests");
  process.argv.splice(2, Infinity, ...words, ...ours, "--bail=0", ...files);
  globalThis.autofixReporter = require("./vitest_reporter.cjs");
  report.leaveEnvironment();
};
