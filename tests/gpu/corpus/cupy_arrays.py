"""Uses CuPy as NumPy: its own kernels, cuRAND, cuBLAS, cuSOLVER, cuFFT and a sort."""

import cupy

cupy.random.seed(0)
for size in 32, 64, 128:
    matrix = cupy.random.standard_normal((size, size))
    solution = cupy.linalg.solve(matrix @ matrix.T + cupy.eye(size), matrix[0])
    spectrum = cupy.sort(cupy.abs(cupy.fft.rfft(solution)))
    print(f"size {size}: {float(spectrum[-1]):.3f} of {float(spectrum.sum()):.3f}")
