"""The exceptions that the command line and the page report as a message, without a traceback."""


class InputError(ValueError):
    """A photo, question or data file that cannot be used. The message says what to change."""


class WeightsError(RuntimeError):
    """Weights that cannot be downloaded or loaded. The message names the file or tensor and the cause."""
