"""Reads source code: what a change does to it, where probes can go, which tests it edits."""
