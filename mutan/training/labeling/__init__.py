"""Pseudo-labeling: choose questions that fit an image, and have the teacher model answer them."""
