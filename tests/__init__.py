"""Tests, grouped by directory. CONTRIBUTING.md says which test goes where."""
