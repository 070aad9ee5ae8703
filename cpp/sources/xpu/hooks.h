#pragma once

#include <bit>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/imports.h"
#include "base/problems.h"
#include "sources/xpu/level_zero.h"
#include "sources/xpu/notes.h"
#include "sources/xpu/pti.h"

// Callbacks on the program's Level Zero calls, which say what PTI's records do not: the parent, the
// launch's geometry and the memory in use. They take no lock and allocate nothing.
namespace otel_gpu::xpu {

// One of the loader's tracers. It runs its callbacks ahead of those of any that starts later.
class Hooks {
 public:
  Hooks(const LevelZero& level_zero, Notes& notes) : level_zero_(level_zero) {
    const ze::TracerDescription description{.user_data = &notes};
    if (level_zero.create_tracer(&description, &tracer_) != ze::kSuccess)
      throw SetupError("the Level Zero loader has no tracing layer", "reinstall it");
  }

  // `function` goes without its "ze". One that the loader lacks cannot be called either.
  template <class Call>
  void before(std::string_view function, ze::Callback<Call>* callback) const {
    add<Call>(function, ze::kPrologue, callback);
  }
  template <class Call>
  void after(std::string_view function, ze::Callback<Call>* callback) const {
    add<Call>(function, ze::kEpilogue, callback);
  }

  // Calls `Done` after each call that succeeds, with the time when it began.
  template <class Call, void (*Done)(Notes&, const Call&, Nanos began) noexcept>
  void on_success(std::string_view function) const {
    before<Call>(function, note_time<Call>);
    after<Call>(function, [](Call* call, ze::Result result, void* notes, void** began) {
      if (result == ze::kSuccess) Done(*static_cast<Notes*>(notes), *call, time_in(began));
    });
  }

  template <class Call>
  static void note_time(Call* /*call*/, ze::Result /*result*/, void* /*notes*/, void** call_data) {
    *call_data = std::bit_cast<void*>(now());
  }
  static Nanos time_in(void** call_data) { return std::bit_cast<Nanos>(*call_data); }

  void start() const { level_zero_.enable_tracer(tracer_, 1); }

 private:
  template <class Call>
  void add(std::string_view function, std::uint32_t when, ze::Callback<Call>* callback) const {
    const std::string name = "zelTracer" + std::string(function) + "RegisterCallback";
    if (ze::Register<Call>* add = nullptr; find_function(level_zero_.handle, name.c_str(), add))
      add(tracer_, when, callback);
  }

  const LevelZero& level_zero_;
  ze::Handle tracer_ = nullptr;
};

// Start these before PTI.
void hook_launches(const Hooks& hooks, const LevelZero& level_zero, const Pti& pti);
void hook_waits_and_memory(const Hooks& hooks);
void hook_host_calls(const Hooks& hooks, const Pti& pti);

// While a view is on.
void subscribe_to_operations(const Pti& pti, Notes& notes);
// After a time in which we saw no calls.
void forget_kernels_and_events() noexcept;
void forget_events_of(ze::Handle context) noexcept;
// Where this thread last launched something, or null.
ze::Handle last_device() noexcept;

}  // namespace otel_gpu::xpu
