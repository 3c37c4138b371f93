"""Faster execution paths for inference. Each computes what the plain PyTorch modules compute."""
