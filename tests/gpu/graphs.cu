// Updates, clones, branches in and destroys CUDA graphs, on four threads. The kernels count
// themselves, and it prints those counts.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#define CHECK(call)                                                           \
  if (const cudaError_t error = (call); error != cudaSuccess) {               \
    std::fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorName(error)); \
    std::_Exit(1);                                                            \
  }

__device__ unsigned long long plain_runs;
__device__ unsigned long long body_runs;

__global__ void plain(int* cell, long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
  ++*cell;
  atomicAdd(&plain_runs, 1);
}

__global__ void decide(cudaGraphConditionalHandle condition, int* turns_left) {
  *turns_left = 3;
  cudaGraphSetConditional(condition, 1);
}

__global__ void body(cudaGraphConditionalHandle condition, int* turns_left) {
  cudaGraphSetConditional(condition, --*turns_left > 0);
  atomicAdd(&body_runs, 1);
}

void dawdle() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

struct Worker {
  Worker() {
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&cells, 64 * sizeof(int)));
  }

  int* next_cell() { return cells + turn++ % 8; }

  cudaGraph_t capture(long long cycles = 0) {
    cudaGraph_t graph = nullptr;
    int* cell = next_cell();
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    CHECK(cudaMemsetAsync(cell, 0, sizeof(int), stream));
    for (int i = 0; i < 4; ++i) plain<<<1, 1, 0, stream>>>(cell, cycles);
    CHECK(cudaMemcpyAsync(cell + 8, cell, sizeof(int), cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
  }

  static cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t executable = nullptr;
    CHECK(cudaGraphInstantiate(&executable, graph));
    dawdle();
    return executable;
  }

  void launch(cudaGraphExec_t executable) const {
    CHECK(cudaGraphLaunch(executable, stream));
    dawdle();
  }

  static cudaGraphNode_t first_node(cudaGraph_t graph, cudaGraphNodeType wanted) {
    std::vector<cudaGraphNode_t> nodes(16);
    std::size_t count = nodes.size();
    CHECK(cudaGraphGetNodes(graph, nodes.data(), &count));
    for (cudaGraphNode_t node : nodes) {
      cudaGraphNodeType type{};
      CHECK(cudaGraphNodeGetType(node, &type));
      if (type == wanted) return node;
    }
    return nullptr;
  }

  static cudaGraphNode_t add_child(cudaGraph_t& parent, cudaGraph_t child) {
    cudaGraphNode_t node = nullptr;
    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, child));
    return node;
  }

  // CUPTI before 13.2 crashes the next new graph, if the tracer's flush comes during this sleep.
  void copy_and_idle() const {
    CHECK(cudaMemcpyAsync(cells + 16, cells, sizeof(int), cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaStreamSynchronize(stream));
    std::this_thread::sleep_for(std::chrono::milliseconds(250));
  }

  // Each of these builds its graphs, and uses them a few times.

  void replayed() {
    cudaGraphExec_t executable = instantiate(capture());
    for (int i = 0; i < 4; ++i) launch(executable);
  }

  template <class Update>
  void update_and_launch(cudaGraph_t graph, Update update) {
    cudaGraphExec_t executable = instantiate(graph);
    for (int i = 0; i < 4; ++i) {
      launch(executable);
      update(executable);
      dawdle();
    }
  }

  void kernel_updated() {
    cudaGraph_t graph = capture();
    cudaGraphNode_t node = first_node(graph, cudaGraphNodeTypeKernel);
    update_and_launch(graph, [&](cudaGraphExec_t executable) {
      cudaKernelNodeParams parameters{};
      CHECK(cudaGraphKernelNodeGetParams(node, &parameters));
      int* cell = next_cell();
      long long cycles = 0;
      void* arguments[] = {&cell, &cycles};
      parameters.kernelParams = arguments;
      CHECK(cudaGraphExecKernelNodeSetParams(executable, node, &parameters));
    });
  }

  void copy_updated() {
    cudaGraph_t graph = capture();
    cudaGraphNode_t node = first_node(graph, cudaGraphNodeTypeMemcpy);
    update_and_launch(graph, [&](cudaGraphExec_t executable) {
      int* cell = next_cell();
      CHECK(cudaGraphExecMemcpyNodeSetParams1D(executable, node, cell + 8, cell, sizeof(int),
                                               cudaMemcpyDeviceToDevice));
    });
  }

  void fill_updated() {
    cudaGraph_t graph = capture();
    cudaGraphNode_t node = first_node(graph, cudaGraphNodeTypeMemset);
    update_and_launch(graph, [&](cudaGraphExec_t executable) {
      cudaMemsetParams parameters{};
      CHECK(cudaGraphMemsetNodeGetParams(node, &parameters));
      parameters.dst = next_cell();
      CHECK(cudaGraphExecMemsetNodeSetParams(executable, node, &parameters));
    });
  }

  void graph_updated() {
    update_and_launch(capture(), [&](cudaGraphExec_t executable) {
      cudaGraphExecUpdateResultInfo result{};
      CHECK(cudaGraphExecUpdate(executable, capture(), &result));
    });
  }

  void child_updated() {
    cudaGraph_t parent = nullptr;
    cudaGraphNode_t node = add_child(parent, capture());
    update_and_launch(parent, [&](cudaGraphExec_t executable) {
      CHECK(cudaGraphExecChildGraphNodeSetParams(executable, node, capture()));
    });
  }

  void node_disabled() {
    cudaGraph_t graph = capture();
    cudaGraphNode_t node = first_node(graph, cudaGraphNodeTypeKernel);
    update_and_launch(graph, [&](cudaGraphExec_t executable) {
      CHECK(cudaGraphNodeSetEnabled(executable, node, turn++ % 2));
    });
  }

  void cloned() {
    cudaGraph_t graph = capture();
    cudaGraph_t clone = nullptr;
    CHECK(cudaGraphClone(&clone, graph));
    cudaGraphExec_t first = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    cudaGraphExec_t second = instantiate(clone);
    for (int i = 0; i < 2; ++i) launch(first), launch(second);
  }

  void destroyed_in_flight() {
    cudaGraph_t graph = capture(2'000'000);
    cudaGraphExec_t executable = instantiate(graph);
    for (int i = 0; i < 2; ++i) CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
  }

  void conditional() {
    cudaGraph_t graph = nullptr;
    CHECK(cudaGraphCreate(&graph, 0));
    cudaGraphConditionalHandle condition{};
    CHECK(cudaGraphConditionalHandleCreate(&condition, graph));
    int* turns_left = cells + 32;
    void* arguments[] = {&condition, &turns_left};
    const auto add_kernel = [&](cudaGraph_t to, auto* kernel) {
      cudaKernelNodeParams parameters{reinterpret_cast<void*>(kernel), 1, 1, 0, arguments};
      cudaGraphNode_t node = nullptr;
      CHECK(cudaGraphAddKernelNode(&node, to, nullptr, 0, &parameters));
      return node;
    };
    cudaGraphNode_t before = add_kernel(graph, decide);
    cudaGraphNodeParams loop{cudaGraphNodeTypeConditional};
    loop.conditional = {condition, cudaGraphCondTypeWhile, 1};
    cudaGraphNode_t node = nullptr;
    CHECK(cudaGraphAddNode(&node, graph, &before, nullptr, 1, &loop));
    add_kernel(loop.conditional.phGraph_out[0], body);
    cudaGraphNode_t after = nullptr;
    CHECK(cudaGraphAddChildGraphNode(&after, graph, &node, 1, capture()));
    cudaGraphExec_t executable = instantiate(graph);
    // Loops on several streams at once can fail untraced, with driver 580 on a GPU that processes
    // share. So the threads launch at once, but into one stream.
    static const Worker shared;
    stream = shared.stream;
    for (int i = 0; i < 4; ++i) launch(executable);
  }

  cudaStream_t stream = nullptr;
  int* cells = nullptr;
  int turn = 0;
};

int main() {
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      Worker worker;
      for (const auto use : {&Worker::replayed, &Worker::kernel_updated, &Worker::copy_updated,
                             &Worker::fill_updated, &Worker::graph_updated, &Worker::child_updated,
                             &Worker::node_disabled, &Worker::cloned, &Worker::destroyed_in_flight,
                             &Worker::conditional}) {
        worker.copy_and_idle();
        (worker.*use)();
      }
      CHECK(cudaStreamSynchronize(worker.stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
  unsigned long long plains = 0;
  unsigned long long bodies = 0;
  CHECK(cudaMemcpyFromSymbol(&plains, plain_runs, sizeof plains));
  CHECK(cudaMemcpyFromSymbol(&bodies, body_runs, sizeof bodies));
  std::printf("%llu %llu\n", plains, bodies);
}
