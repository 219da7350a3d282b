"""Runs the databases' own test suites through Cistern and through a plain relay, and compares what they print."""
