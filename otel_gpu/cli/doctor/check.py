from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    name: str
    # Working; not asked for; nothing on this machine needs it; or wanted here, and not working.
    status: Literal["on", "off", "absent", "broken"]
    detail: str
    fix: str = ""
    devices: Sequence[str] = ()
    libraries: Sequence[str] = ()
