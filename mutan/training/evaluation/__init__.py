"""Evaluation: predictions, the VQA metric, calibration, rank profiles and the report."""
