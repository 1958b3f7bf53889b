"""Suites: an experiment as one TOML file. docs/suites.md describes the format."""
