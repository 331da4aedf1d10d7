"""The suites that take times."""
