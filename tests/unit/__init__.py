"""Tests that need no download and no ResNet."""
