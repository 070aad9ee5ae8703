// Launches five kernels that each launch one more: as a `kernel` or as a `graph`, by its argument.

#include <string>

__global__ void child() {}
__global__ void parent() { child<<<1, 1>>>(); }
__global__ void graph_parent(cudaGraphExec_t graph) {
  cudaGraphLaunch(graph, cudaStreamGraphFireAndForget);
}

template <class Launch>
cudaGraphExec_t instantiate(cudaStream_t stream, Launch launch) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  launch();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagDeviceLaunch);
  cudaGraphUpload(executable, stream);
  return executable;
}

int main(int, char** arguments) {
  const std::string way = arguments[1];
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  if (way == "graph") {
    cudaGraphExec_t inner = instantiate(stream, [&] { child<<<1, 1, 0, stream>>>(); });
    cudaGraphExec_t outer = instantiate(stream, [&] { graph_parent<<<1, 1, 0, stream>>>(inner); });
    for (int i = 0; i < 5; ++i) cudaGraphLaunch(outer, stream), cudaStreamSynchronize(stream);
  } else {
    for (int i = 0; i < 5; ++i) parent<<<1, 1, 0, stream>>>();
  }
  return cudaDeviceSynchronize() + cudaGetLastError();
}
