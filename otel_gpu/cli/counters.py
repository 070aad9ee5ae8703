"""`otel-gpu counters`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from otel_gpu.messages import say

if TYPE_CHECKING:
    from otel_gpu._native import Device


def counters(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[WORD]...",
            help="List only the counters with all these words in their name or description.",
        ),
    ] = None,
) -> None:
    """List the hardware counters that OTEL_GPU_COUNTERS can name, the default set first."""
    models: dict[str, list[Device]] = defaultdict(list)
    for device in _devices():
        models[device.name].append(device)
    if not models:
        say("no GPU with counters was found; check the driver, or in a container, its GPU access")
    listed = [_list(devices, words or []) for devices in models.values()]
    if not any(listed):
        raise typer.Exit(1)


def _devices() -> Iterator["Device"]:
    from otel_gpu import vendors

    for vendor in vendors.ALL:
        try:
            yield from vendor.open_devices()
        except RuntimeError as error:
            say(str(error))


def _list(devices: list["Device"], words: list[str]) -> bool:
    model = devices[0].name
    try:
        offers = devices[0].counters()
    except RuntimeError as error:
        say(f"{model}: {error}")
        return False
    rows = [row for row in offers if all(word.lower() in " ".join(row).lower() for word in words)]
    if not rows:
        say(f"{model}: none of its {len(offers)} counters mentions {' and '.join(words)}")
        return False
    typer.echo(f"{model} ({', '.join(device.id for device in devices)})")
    for name, unit, description in rows:
        typer.echo(f"  {name:<40}  {unit:<12}  {description}")
    return True
