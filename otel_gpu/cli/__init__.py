"""The subcommands of `otel-gpu` that run, steer, send and check."""

import warnings

# On a free-threaded Python, the command's own process is none the worse for having the GIL.
warnings.filterwarnings("ignore", "The global interpreter lock", RuntimeWarning)


class CommandError(Exception):
    """Its text is for the user."""
