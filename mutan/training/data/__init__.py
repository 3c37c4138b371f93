"""Training data: records, images, cached features, batches and synthetic questions."""
