"""`autofix init`: finds how a repo is built and tested, and writes its settings."""
