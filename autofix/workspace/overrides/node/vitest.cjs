// Adds the reporter to Vitest's command line.
"use strict";
const path = require("path");
const report = require("./report.cjs");

exports.install = () => {
  if (["bench", "list", "init"].includes(process.argv[2])) return;
  const pattern = report.titlePattern();
  const files = report.ownFiles().map((file) => path.relative(process.cwd(), file));
  const dropped = files.length ? /^(-w|--watch|--run|--bail|--passWithNoTests)$/ : /^(-w|--watch|--run|--bail)$/;
  const words = report.without(process.argv.slice(2), dropped, pattern ? /^(-t|--testNamePattern)$/ : /^$/);
  if (["watch", "dev"].includes(words[0])) words[0] = "run";
  const ours = ["--run", `--reporter=${path.join(__dirname, "vitest_reporter.mjs")}`];
  if (!words.some((word) => word.startsWith("--reporter"))) ours.push("--reporter=default");
  if (pattern) ours.push(`--testNamePattern=${pattern}`);
  if (files.length) ours.push("--passWithNoTests");
  process.argv.splice(2, Infinity, ...words, ...ours, "--bail=0", ...files);
  // Vitest loads a reporter through Vite, which would make a second copy of a module.
  globalThis.autofixReport = report;
  report.leaveEnvironment();
};
