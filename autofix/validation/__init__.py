"""Judges a candidate tree: guards on the diff, checks, and the evidence that they give."""
