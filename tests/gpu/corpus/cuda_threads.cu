// Waves of short-lived threads launch into their own default streams, and end without waiting.

#include <thread>
#include <vector>

#include "check.h"

__device__ int launches;

__global__ void count_launch() { atomicAdd(&launches, 1); }

int main() {
  for (int wave = 0; wave < 5; ++wave) {
    std::vector<std::thread> threads;
    for (int index = 0; index < 8; ++index) {
      threads.emplace_back([] {
        for (int turn = 0; turn < 500; ++turn) count_launch<<<1, 1, 0, cudaStreamPerThread>>>();
        check(cudaGetLastError());
      });
    }
    for (std::thread& thread : threads) thread.join();
  }
  check(cudaDeviceSynchronize());
  int counted = 0;
  check(cudaMemcpyFromSymbol(&counted, launches, sizeof counted));
  std::printf("%d kernels\n", counted);
}
