"""Four threads each replay a captured diffusion step on a stream of their own."""

from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy

diffuse = cupy.ElementwiseKernel(
    "raw float64 old, int64 cells",
    "float64 heat",
    "heat = (old[(i + cells - 1) % cells] + old[i] + old[(i + 1) % cells]) / 3",
    "diffuse",
)


class Ring:
    def __init__(self, cells):
        self.stream = cupy.cuda.Stream(non_blocking=True)
        with self.stream:
            self.heat = cupy.asarray(numpy.arange(cells, dtype=float))
            self.spare = cupy.empty_like(self.heat)
            diffuse(self.heat, cells, self.spare)  # Compiles it, which a capture must not do.
            self.stream.begin_capture()
            for _ in range(4):
                diffuse(self.heat, cells, self.spare)
                diffuse(self.spare, cells, self.heat)
            self.graph = self.stream.end_capture()

    def advance(self):
        with self.stream:
            for _ in range(100):
                self.graph.launch(self.stream)
            return f"{self.heat.get().max():.2f}"


rings = [Ring(cells) for cells in (256, 512, 1024, 2048)]
with ThreadPoolExecutor(4) as pool:
    for _ in range(3):
        print(*pool.map(Ring.advance, rings))
