// Launches 100 kernels, and ends in the way that its argument names. It knows nothing of us.

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

__global__ void counted() {}
__global__ void other() {}

std::atomic<bool> busy{true};
std::thread* busy_thread = nullptr;

// CUDA's runtime can crash if a thread launches while it is torn down, traced or not. Registered
// before CUDA starts, this runs before that, and after the exit handlers of the driver's tools.
void stop_busy_thread() {
  busy = false;
  if (busy_thread != nullptr) busy_thread->join();
}

void launch() {
  for (int i = 0; i < 100; ++i) counted<<<1, 1>>>();
  cudaDeviceSynchronize();
}

void meet(const std::string& name) {
  std::ofstream(name + ".ready");
  while (access(name.c_str(), F_OK) != 0) usleep(10'000);
}

int main(int, char** arguments) {
  const std::string ending = arguments[1];
  std::atexit(stop_busy_thread);
  launch();
  if (ending == "reset") cudaDeviceReset();
  if (ending == "unsynchronised") other<<<1, 1>>>();
  if (ending == "thread") std::thread([] { std::exit(3); }).join();
  if (ending == "busy") {
    busy_thread = new std::thread([] {
      for (; busy; usleep(100)) other<<<1, 1>>>();
    });
    usleep(50'000);
  }
  if (ending == "SIGINT" || ending == "SIGTERM") {
    kill(getpid(), ending == "SIGINT" ? SIGINT : SIGTERM);
    for (;;) pause();
  }
  if (ending == "steered") {
    meet("pause"), launch(), launch();
    meet("resume"), launch();
  }
  return 3;
}
