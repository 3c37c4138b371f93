"""Training, labeling and evaluation. Inference never imports this package."""
