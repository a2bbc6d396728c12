"""Robot Framework suites that use SeleniumLibrary."""
