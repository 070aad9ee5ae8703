"""Filters on what the SDK's OTLP exporters log."""

import logging
from enum import Enum

from otel_gpu.export import outbox
from otel_gpu.messages import say
from otel_gpu.sdk import internals, private_random

_program_has_exporters = False


def hide_malformed_headers() -> None:
    """The SDK would log one whole, and it is usually a key."""
    logging.getLogger("opentelemetry.util.re").addFilter(_unless_malformed_header)


def say_failures_once() -> None:
    """One line of ours takes the place of a line for each retry."""
    for name in internals.EXPORTER_LOGGERS:
        logging.getLogger(name).addFilter(_unless_failure)
    for name in internals.EXPORTER_CALLER_LOGGERS if internals.RELEASE < (1, 40) else ():
        logging.getLogger(name).addFilter(_unless_failed_request)


def leave_others_alone() -> None:
    """Once the program has a provider of its own, its exporters log as they do untraced."""
    global _program_has_exporters
    _program_has_exporters = True


def _is_the_programs() -> bool:
    return _program_has_exporters and not private_random.is_working_for_us()


def _unless_malformed_header(record: logging.LogRecord) -> bool:
    if not str(record.msg).startswith("Header format invalid"):
        return True
    say("an OTLP header is ignored: it must be name=value, URL-encoded", once="header")
    return False


def _unless_failure(record: logging.LogRecord) -> bool:
    if _is_the_programs():
        return True
    message = str(record.msg)
    if message.startswith("Failed to export"):
        # Only the status code: an error's text may quote a header.
        codes = (code for code in record.args or () if isinstance(code, int | Enum))
        outbox.say_undelivered("the OTLP endpoint", str(next(codes, "no answer")))
    return not message.startswith(("Failed to export", "Transient error", "Shutdown in progress"))


def _unless_failed_request(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if type(error).__module__ != "requests.exceptions":
        return True
    outbox.say_undelivered("the OTLP endpoint", "no answer")
    return False
