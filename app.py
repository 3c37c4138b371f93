"""Serves the page. Hugging Face Spaces runs this file."""

from demo import main

if __name__ == "__main__":
    main()
