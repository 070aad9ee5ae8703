"""Each process's steps or requests, in order. docs/findings.md says which spans count as such."""

from otel_gpu.report.steps.reading import read_steps
from otel_gpu.report.steps.sequence import Steps

__all__ = ["Steps", "read_steps"]
