// What the adapters for Node.js share: which tests to run, and where results go.
"use strict";
const fs = require("fs");
const path = require("path");

const LONGEST_TRACE = 8000;
const folder = process.env.AUTOFIX_REPORTS || process.env.AUTOFIX_NODE_TEST_REPORTS;
const selection = JSON.parse(fs.readFileSync(path.join(folder, "selection.json"), "utf8"));
const { writeSync, openSync } = fs;
let descriptor;

// One line of JSON for each event, at once, so that a crash loses none.
function write(event) {
  writeSync(descriptor, JSON.stringify(event) + "\n");
}

// Without the variables, a runner that a test starts reports nothing.
function leaveEnvironment() {
  delete process.env.AUTOFIX_REPORTS;
  delete process.env.AUTOFIX_NODE_TEST_REPORTS;
  const options = (process.env.NODE_OPTIONS || "").replace(/--require "[^"]*preload\.cjs" ?/g, "");
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
}

function start() {
  leaveEnvironment();
  descriptor = openSync(path.join(folder, `${process.pid}-${Date.now()}.events`), "a");
  write({ language: "javascript" });
}

function result(file, titles, status, trace, project) {
  const text = String(trace || "").slice(0, LONGEST_TRACE);
  write({ file, name: titles.join(" > "), status, trace: text, project });
}

const escaped = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

// For the full titles of the selected tests, however a runner joins their parts.
function titlePattern() {
  const anyOf = (tests) => tests.map(([, name]) => escaped(name).replace(/ > /g, " (> )?")).join("|");
  if (selection.skip.length) return `^(?! ?(${anyOf(selection.skip)})$)`;
  const areNamed = selection.only.length && selection.only.every(([, name]) => name);
  return areNamed ? `^ ?(${anyOf(selection.only)})$` : null;
}

// The selected files of this package. If they are all in others, there is nothing to do.
function ownFiles() {
  const own = selection.files.filter((file) => file.startsWith(process.cwd() + path.sep));
  if (selection.files.length && !own.length) process.exit(0);
  return own;
}

// `flags` stand alone. `valued` ones take the next word, unless they have a "=".
function without(words, flags, valued) {
  const isDropped = (word, index) =>
    flags.test(word.split("=")[0]) ||
    valued.test(word.split("=")[0]) ||
    valued.test(words[index - 1]) ||
    (flags.test(words[index - 1]) && /^(\d+|true|false)$/.test(word));
  return words.filter((word, index) => !isDropped(word, index));
}

module.exports = {
  folder,
  selection,
  leaveEnvironment,
  start,
  result,
  end: (complete) => write({ complete }),
  escaped,
  titlePattern,
  ownFiles,
  without,
};
