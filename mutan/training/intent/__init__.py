"""Fits the intent classifier of mutan.text.intent: `python -m mutan.training.intent QUESTION_BANK`."""
