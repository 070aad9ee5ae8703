"""What tables, findings and the verdict all start from, so that their figures agree."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from otel_gpu.recording.loader import Recording
from otel_gpu.recording.spans import of_process
from otel_gpu.report.loop import Loop, read_loops
from otel_gpu.report.steps import Steps, read_steps
from otel_gpu.report.steps.reading import SERVING
from otel_gpu.schema import Attribute, Metric, SpanName

_TRAINING_KERNEL = re.compile("backward|wgrad|dgrad|bprop|adam", re.IGNORECASE)


class Program(Enum):
    """Advice depends on it."""

    TRAINING = auto()
    SERVER = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Analysis:
    recording: Recording
    steps: list[Steps]
    loops: list[Loop]
    programs: list[Program]  # One for each process.

    @classmethod
    def of(cls, recording: Recording) -> "Analysis":
        steps = read_steps(recording)
        programs = [_program(recording, steps, at) for at in range(len(recording.processes))]
        return cls(recording, steps, read_loops(recording, steps), programs)

    def seconds_of(self, steps: Steps) -> float:
        """The time against which a loss in these steps is weighed."""
        loops = (loop.seconds for loop in self.loops if loop.process_index == steps.process_index)
        own = float(steps.seconds[steps.warm_up :].sum())
        return max(own, max(loops, default=0))


def _program(recording: Recording, all_steps: list[Steps], at: int) -> Program:
    own = [steps for steps in all_steps if steps.process_index == at]
    if any(steps.name == SpanName.TRAINING_STEP for steps in own):
        return Program.TRAINING
    serves = np.isin(of_process(recording.spans.application, at)["kind"], SERVING).any()
    if serves or (own and own[0].are_requests):
        return Program.SERVER
    kernels = recording.processes[at].by(Metric.KERNEL_TIME, Attribute.KERNEL_NAME)
    trains = any(_TRAINING_KERNEL.search(name) for (name,) in kernels)
    return Program.TRAINING if trains else Program.OTHER
