"""Figures and names as people read them."""


def printable(text: str) -> str:
    """A name from a file must not send control codes to the terminal."""
    return text if text.isprintable() else repr(text)


def count(value: float) -> str:
    return f"{value:,.0f}"


def seconds(value: float) -> str:
    return _scaled(value * 1e9, "ns", "µs", "ms", "s") if value else "0"


def period(seconds: float) -> str:
    """Of a run, which may last for days."""
    for length, unit in (86400, "days"), (3600, "h"), (60, "min"):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.1f} s"


def size(value: float) -> str:
    return _scaled(value, "B", "kB", "MB", "GB", "TB")


def bandwidth(value: float) -> str:
    return f"{size(value)}/s"


def watts(value: float) -> str:
    return f"{value:,.0f} W"


def joules(value: float) -> str:
    return _scaled(value, "J", "kJ", "MJ")


def celsius(value: float) -> str:
    return f"{value:.0f} °C"


def share(value: float) -> str:
    return f"{value:.1%}" if 0 < value < 0.0995 else f"{value:.0%}"


def percentages(amounts: list[float]) -> list[int]:
    """Each one's share of their sum, rounded so that the shares add up to 100."""
    whole = sum(amounts)
    if not whole:
        return [0] * len(amounts)
    exact = [100 * amount / whole for amount in amounts]
    rounded = [int(each) for each in exact]
    by_remainder = sorted(range(len(exact)), key=lambda at: rounded[at] - exact[at])
    for at in by_remainder[: 100 - sum(rounded)]:
        rounded[at] += 1
    return rounded


def listed(items: list[str], most: int = 5) -> str:
    """As in "a, b and c", or "a, b and 7 more"."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(clause: str) -> str:
    """`str.capitalize` would lower the case of the names in it."""
    return f"{clause[:1].upper()}{clause[1:]}."


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def change(value: float) -> str:
    return f"{value:+,.1%}"


def _scaled(value: float, *units: str) -> str:
    """To three digits."""
    power = 0
    while abs(value) >= 999.5 and power < len(units) - 1:
        value, power = value / 1000, power + 1
    decimals = 0 if not power or abs(value) >= 99.95 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{decimals}f} {units[power]}"
