// Keeps one package's failure from stopping the tests of the others.
"use strict";

exports.install = () => {
  // Handed down to a single script, the option would make pnpm hide that script's failure.
  delete process.env.npm_config_bail;
  delete process.env.pnpm_config_bail;
  const words = process.argv.slice(2);
  const isRecursive = words.some((word) => word === "-r" || word === "--recursive");
  const runsTests = words.some((word) => /^test(:|$)/.test(word));
  if (isRecursive && runsTests && !words.includes("--no-bail")) process.argv.splice(2, 0, "--no-bail");
};
