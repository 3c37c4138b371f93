"""Tests that load the models, run commands or serve the app."""
