// Captures work that forks into a second stream and joins again, and replays it.

#include "check.h"

__global__ void count_launch(int* launches) { atomicAdd(launches, 1); }

int main() {
  int* launches = nullptr;
  check(cudaMalloc(&launches, sizeof(int)));
  check(cudaMemset(launches, 0, sizeof(int)));
  cudaStream_t trunk, branch;
  check(cudaStreamCreate(&trunk));
  check(cudaStreamCreate(&branch));
  cudaEvent_t forked, joined;
  check(cudaEventCreateWithFlags(&forked, cudaEventDisableTiming));
  check(cudaEventCreateWithFlags(&joined, cudaEventDisableTiming));

  check(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
  count_launch<<<1, 1, 0, trunk>>>(launches);
  check(cudaEventRecord(forked, trunk));
  check(cudaStreamWaitEvent(branch, forked));
  for (int turn = 0; turn < 4; ++turn) {
    count_launch<<<1, 1, 0, trunk>>>(launches);
    count_launch<<<1, 1, 0, branch>>>(launches);
  }
  check(cudaEventRecord(joined, branch));
  check(cudaStreamWaitEvent(trunk, joined));
  count_launch<<<1, 1, 0, trunk>>>(launches);
  cudaGraph_t graph;
  check(cudaStreamEndCapture(trunk, &graph));

  cudaGraphExec_t executable;
  check(cudaGraphInstantiate(&executable, graph));
  for (int turn = 0; turn < 1000; ++turn) check(cudaGraphLaunch(executable, trunk));
  int counted = 0;
  check(cudaMemcpy(&counted, launches, sizeof counted, cudaMemcpyDeviceToHost));
  std::printf("%d kernels\n", counted);
}
