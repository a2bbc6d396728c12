"""What each command does. `cli/` parses its options and prints its result."""
