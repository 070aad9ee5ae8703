"""Lists devices through CUDA's two calls for that, which HIP has too."""

import ctypes
from collections.abc import Callable


def device_names(get_count: Callable[..., int], get_name: Callable[..., int]) -> list[str]:
    get_count(ctypes.byref(count := ctypes.c_int()))
    names = [ctypes.create_string_buffer(256) for _ in range(count.value)]
    return [
        f"{index}: {name.value.decode(errors='replace')}"
        for index, name in enumerate(names)
        if get_name(name, len(name), index) == 0
    ]
