"""The suites that measure loss."""
