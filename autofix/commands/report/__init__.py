"""`autofix report`: one run, read from the journal, as a page or as Markdown."""
