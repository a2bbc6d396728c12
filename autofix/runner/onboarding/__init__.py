"""Getting a repo ready: `init`, `doctor` and `schema`."""
