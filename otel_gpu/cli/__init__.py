"""The subcommands of `otel-gpu` that run, steer, send and check."""


class CommandError(Exception):
    """Its text is for the user."""
