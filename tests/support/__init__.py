"""Fixtures, test data and mock servers that tests share."""
