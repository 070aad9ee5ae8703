// A program with no Python in it, on the fake CUDA. Its arguments are its steps.

#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <thread>

#include "doubles/fake_cupti.h"
#include "otel_gpu.h"

namespace {

using Text = const std::string&;

void launch(Text name) {
  FakeOperation kernel{};
  kernel.name = fake_intern(name.c_str());
  kernel.start = fake::wall_now();
  kernel.end = kernel.start + 1000;
  kernel.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  fake_launch(&kernel, 1);
}

void sleep_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void launch_until(Text file) {
  for (; !std::filesystem::exists(file); sleep_for(0.005)) launch("tick");
}

// The parent waits, and then ends as its child did.
void go_on_in_a_child() {
  int status = 0;
  if (fork() != 0 && wait(&status) > 0) std::exit(WEXITSTATUS(status));
}

void take(Text step) {
  static const std::map<std::string, std::function<void(Text)>> steps{
      {"init", [](Text) { cuInit(0); }},
      {"kernel", launch},
      {"kernels",
       [](Text count) {
         for (int i = std::stoi(count); i > 0; --i) launch("many");
       }},
      {"on_thread", [](Text name) { std::thread(launch, name).join(); }},
      {"in_background", [](Text) { std::thread(launch_until, "never").detach(); }},
      {"launch_until", launch_until},
      {"parent", [](Text ids) { std::cout << otel_gpu_set_parent(ids.c_str()) << '\n'; }},
      {"no_parent", [](Text) { otel_gpu_set_parent(nullptr); }},
      {"begin", [](Text name) { otel_gpu_begin(name.c_str()); }},
      {"end", [](Text) { otel_gpu_end(); }},
      {"nvtx", [](Text name) { name.empty() ? nvtxRangePop() : nvtxRangePushA(name.c_str()); }},
      {"pause", [](Text) { otel_gpu_pause(); }},
      {"resume", [](Text) { otel_gpu_resume(); }},
      {"flush", [](Text) { std::cout << otel_gpu_flush(30) << '\n'; }},
      {"touch", [](Text file) { std::ofstream(file) << getpid(); }},
      {"await",
       [](Text file) {
         while (!std::filesystem::exists(file)) sleep_for(0.005);
       }},
      {"fork", [](Text) { go_on_in_a_child(); }},
      {"kill", [](Text number) { kill(getpid(), std::stoi(number)); }},
      {"exit", [](Text code) { std::exit(std::stoi(code)); }},
      {"_exit", [](Text code) { _exit(std::stoi(code)); }},
  };
  const std::size_t equals = std::min(step.find('='), step.size());
  steps.at(step.substr(0, equals))(step.substr(std::min(equals + 1, step.size())));
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape): a test would fail.
  std::cout << std::unitbuf;
  for (int i = 1; i < count; ++i) take(arguments[i]);
}
