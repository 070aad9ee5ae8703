// Pipes chunks through four streams, with pinned memory, stream-ordered allocation and callbacks.

#include <atomic>
#include <numeric>

#include "check.h"

constexpr int kStreams = 4, kChunks = 64, kChunkSize = 4096;

__global__ void square_modulo(int* values, int modulus) {
  int& value = values[blockIdx.x * blockDim.x + threadIdx.x];
  value = (value % modulus) * (value % modulus) % modulus;
}

void count_finished(void* finished) { ++*static_cast<std::atomic<int>*>(finished); }

int main() {
  constexpr size_t kBytes = kChunkSize * sizeof(int);
  int* host = nullptr;
  check(cudaMallocHost(&host, kChunks * kBytes));
  std::iota(host, host + kChunks * kChunkSize, 0);
  cudaStream_t streams[kStreams];
  for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));

  std::atomic<int> finished{0};
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    cudaStream_t stream = streams[chunk % kStreams];
    int* values = host + chunk * kChunkSize;
    int* device = nullptr;
    check(cudaMallocAsync(&device, kBytes, stream));
    check(cudaMemcpyAsync(device, values, kBytes, cudaMemcpyHostToDevice, stream));
    square_modulo<<<kChunkSize / 256, 256, 0, stream>>>(device, 1009);
    check(cudaMemcpyAsync(values, device, kBytes, cudaMemcpyDeviceToHost, stream));
    check(cudaFreeAsync(device, stream));
    check(cudaLaunchHostFunc(stream, count_finished, &finished));
  }
  check(cudaDeviceSynchronize());
  std::printf("sum %ld\n", std::accumulate(host, host + kChunks * kChunkSize, 0L));
  std::printf("%d kernels\n", finished.load());
}
