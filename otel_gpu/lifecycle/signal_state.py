"""What only the kernel knows of signals, such as the handlers that native code has set."""

import re
import signal
from pathlib import Path


def signals_in(task: int | str, *sets: str) -> set[int]:
    """Those in any of the sets that /proc/TASK/status names. Raises OSError."""
    status = Path(f"/proc/{task}/status").read_text(errors="replace")
    found = re.findall(rf"^(?:{'|'.join(sets)}):\s*(\w+)", status, re.MULTILINE)
    masks = [int(mask, 16) for mask in found]
    return {n for n in range(1, signal.NSIG) if any(mask >> (n - 1) & 1 for mask in masks)}
