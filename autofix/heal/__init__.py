"""Other sources of tasks: failed CI checks and broken UI locators."""
