"""Question text: tokenization and validation."""
