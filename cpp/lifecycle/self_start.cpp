#include "lifecycle/self_start.h"

#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <mutex>
#include <string>
#include <utility>

#include "base/environment.h"
#include "base/log.h"
#include "base/pairs.h"
#include "capture/attach.h"
#include "lifecycle/parents.h"
#include "lifecycle/resource.h"
#include "model/options.h"
#include "sources/vendors.h"

// The OTEL_GPU_RUN_* variables are set by otel_gpu/cli/environment.py.
namespace otel_gpu::lifecycle {
namespace {

struct Decision {
  std::recursive_mutex mutex;  // Starting may load a library that calls a hook.
  bool made = false;
  std::shared_ptr<Run> owner;
  std::atomic<Run*> run{nullptr};  // For those who must not wait for the mutex.
};

std::atomic<bool> left_to_python{false};

// A forked child decides anew.
Decision& decision() {
  static Decision* own = [] {
    pthread_atfork(nullptr, nullptr, [] { own = new Decision; });
    return new Decision;
  }();
  return *own;
}

bool is_wanted() {
  const auto is = [](const char* name, const char* word) {
    return strcasecmp(std::string(trimmed(environment(name))).c_str(), word) == 0;
  };
  return !environment("OTEL_GPU_RUN_FOLDER").empty() && !is("OTEL_SDK_DISABLED", "true") &&
         std::ranges::none_of(std::array{"false", "0", "no", "off"},
                              [&](const char* word) { return is("OTEL_GPU", word); });
}

// Only Python can check a setting, so those that `run` saw hold for all its programs.
void take_settings() {
  for (const auto& [name, typed] : environment_pairs("OTEL_GPU_RUN_TYPED")) {
    if (environment(name.c_str()) != typed)
      warn(name + " is ignored in a program with no Python: set it before `otel-gpu run`");
  }
  set_options(environment("OTEL_GPU_RUN_SETTINGS"));
}

void start_run(const std::string& folder) {
  auto writer = std::make_shared<recording::Writer>(recording::Writer::Files{
      .folder = folder,
      .stem = recording::Writer::own_stem() + "-native",
      .fix = "give otel-gpu run -o a writable folder with room",
      // `otel-gpu run` has the rest, for the telemetry that it records for this process.
      .limit = options().output_limit - options().output_limit / recording::kTelemetryIsOneIn,
      .part_bytes = environment_integer<std::size_t>("OTEL_GPU_RUN_PART_BYTES").value_or(0)});
  const std::string resource = resource_without_sdk();
  Decision& own = decision();
  own.owner = Run::start(Run::Driver::itself, std::move(writer));
  own.owner->delivery().describe(
      {.span_resource = resource,
       .metric_resource = resource,
       .sample_below = environment_integer<std::uint64_t>("OTEL_GPU_RUN_SAMPLE_BELOW")
                           .value_or(Delivery::kEveryTrace)});
  own.run = own.owner.get();
  Tracer::instance().before_exit([] { self_started_run()->end(); });
}

// A Python that had loaded otel-gpu would have taken the run by now.
void explain_missing_parents() {
  const auto python_runs = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
  if (python_runs == nullptr || python_runs() == 0) return;
  warn(
      "this Python has not loaded otel-gpu, so its GPU work has no spans or steps above it; "
      "install otel-gpu in its environment, and start it without -E, -I or -S; if it runs without "
      "the GIL, set PYTHON_GIL=1");
}

void start() {
  const std::string folder(environment("OTEL_GPU_RUN_FOLDER"));
  if (access(folder.c_str(), F_OK) != 0) {
    return warn("this process is not traced: it has no folder " + folder +
                "; give otel-gpu run -o a folder that every host has");
  }
  explain_missing_parents();
  take_settings();
  start_reading_parents();
  read_process_parent();
  start_run(folder);
  vendors::prepare_without_python();
}

void start_if_wanted() noexcept {
  try {
    if (!left_to_python) {
      Decision& own = decision();
      const std::scoped_lock lock(own.mutex);
      if (!std::exchange(own.made, true) && is_wanted()) start();
    }
  } catch (const std::exception& error) {
    warn(std::string("this process is not traced: ") + error.what());
  }
}

[[gnu::constructor]] void register_starter() { set_starter(start_if_wanted); }

}  // namespace

Run* self_started_run() noexcept { return decision().run; }

void leave_runs_to_python() noexcept {
  left_to_python = true;
  go_before_python();
  if (Run* run = self_started_run()) run->end();
}

}  // namespace otel_gpu::lifecycle
