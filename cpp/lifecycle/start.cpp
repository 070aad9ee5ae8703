#include "lifecycle/start.h"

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
#include <vector>

#include "base/environment.h"
#include "base/log.h"
#include "base/pairs.h"
#include "capture/attach.h"
#include "lifecycle/parents.h"
#include "lifecycle/recorder.h"
#include "model/options.h"
#include "sources/cuda/attach.h"
#include "sources/mpi/attach.h"

// The OTEL_GPU_RUN_* variables are set by otel_gpu/cli/environment.py.
namespace otel_gpu::lifecycle {
namespace {

struct Decision {
  std::recursive_mutex mutex;  // Starting may load a library that calls a hook.
  bool made = false;
};

std::atomic<bool> python_in_charge{false};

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

void start() {
  const std::string folder(environment("OTEL_GPU_RUN_FOLDER"));
  if (access(folder.c_str(), F_OK) != 0) {
    return warn("this process is not traced: it has no folder " + folder +
                "; give otel-gpu run -o a folder that every host has");
  }
  take_settings();
  inherit_process_parent();
  new Recorder(current_job());

  std::vector<std::string> package_folders;
  for (const auto& [place, path] : environment_pairs("OTEL_GPU_RUN_PACKAGES"))
    package_folders.push_back(path);
  cuda::look_in(std::move(package_folders));
  mpi::attach(environment_integer<std::uint64_t>("OTEL_GPU_RUN_MPI_WORLD").value_or(1), false);
}

void start_if_wanted() noexcept {
  try {
    if (!python_in_charge) {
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

void stand_down() noexcept {
  python_in_charge = true;
  go_before_python();
  if (Recorder* recorder = Recorder::instance()) recorder->finish();
}

}  // namespace otel_gpu::lifecycle
