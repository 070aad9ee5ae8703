// Launches in each of the runtime's ways, once wrongly, and exits with code 4 because of that one.

#include <cooperative_groups.h>

#include "check.h"

__global__ void count_launch(int* launches) {
  if (blockIdx.x == 0 && threadIdx.x == 0) ++*launches;
}

__global__ void count_after_barrier(int* launches) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  grid.sync();
  if (grid.thread_rank() == 0) ++*launches;
}

int main() {
  int* launches = nullptr;
  check(cudaMalloc(&launches, sizeof(int)));
  check(cudaMemset(launches, 0, sizeof(int)));
  void* arguments[] = {&launches};
  cudaLaunchConfig_t config{};
  config.gridDim = 4;
  config.blockDim = 32;
  for (int turn = 0; turn < 20; ++turn) {
    count_launch<<<4, 32>>>(launches);
    check(cudaLaunchKernel(count_launch, 4, 32, arguments));
    check(cudaLaunchKernelEx(&config, count_launch, launches));
    check(cudaLaunchCooperativeKernel(count_after_barrier, 4, 32, arguments));
  }

  // No GPU has blocks this large, so the launch is refused and nothing runs.
  count_launch<<<1, 4096>>>(launches);
  const cudaError_t refusal = cudaGetLastError();
  int counted = 0;
  check(cudaMemcpy(&counted, launches, sizeof counted, cudaMemcpyDeviceToHost));
  std::printf("%s\n%d kernels\n", cudaGetErrorName(refusal), counted);
  return refusal == cudaSuccess ? 0 : 4;
}
