#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/clock.h"
#include "model/parent.h"

namespace otel_gpu::pytorch {

// Cuts one thread's time into training steps and their phases.
//
// PyTorch's calls mark all but the forward pass, and a hook on modules would be seen by
// torch.compile. So that pass is recognised at a launch, from the state of autograd. Whether it was
// training shows only later: a step that ends before any backward pass is renamed.
class TrainingLoop {
 public:
  // The trace of the next step. It is chosen ahead, since a launch cannot ask the sampler.
  [[nodiscard]] bool needs_trace() const noexcept { return !next_trace_; }
  void set_next_trace(const Parent& around) noexcept { next_trace_ = around; }
  // Whether a sampled step is running, or may start with any launch.
  [[nodiscard]] bool wants_capture() const noexcept;

  // These are for the loop's own thread. Calls are told apart by their `subject`.
  Parent launching(Purpose purpose) noexcept;
  void expect_steps() noexcept;
  void fetch_started(const void* subject, bool under_span) noexcept;
  void fetch_ended(bool returned) noexcept;
  void backward_started(bool under_span) noexcept;
  void backward_ended(bool ran_optimizer) noexcept;
  void optimizer_started(const void* subject, bool has_closure) noexcept;
  void optimizer_ended() noexcept;
  void gradients_cleared() noexcept;

  // When to stop waiting for whatever should have come next, or zero.
  [[nodiscard]] Nanos deadline() const noexcept { return deadline_; }
  void time_out() noexcept;
  // Ends a step that is only waiting for the next one.
  void end_updated_step() noexcept;
  void finish() noexcept;

 private:
  enum class Stage : std::uint8_t {
    outside,
    loading,
    forward,
    backward,
    accumulated,  // Clipping, another batch or the optimizer may follow.
    evaluating,   // In the middle of a step, whose gradients are still to be applied.
    optimizer,
    updated,  // Another optimizer may follow, or a wait for the loss.
  };

  // What autograd has done on this thread since it was last read.
  struct Autograd {
    bool enabled;
    bool recorded;
    bool ambiguous = false;  // Autocast turns gradients on to cast a weight, in inference too.
  };

  struct Step {
    Parent range{};
    bool open = false;
    bool trains = false;
    bool has_loader = false;
    bool has_teacher = false;  // A model ran without gradients before its first backward pass.
    bool updated_in_backward = false;
    const void* first_optimizer = nullptr;
  };

  // Since the last backward pass.
  struct Batch {
    const void* loader = nullptr;
    Nanos asked = 0;
    bool fetched = false;
    bool recorded = false;
    bool inferred = false;
    bool unambiguous = false;       // It has had a launch that was not ambiguous.
    bool after_evaluation = false;  // Its fetch ended the evaluation of the batch before.
    bool from_evaluation = false;   // Its loop evaluates, so training that follows is another step.
  };

  Autograd read_autograd() noexcept;
  [[nodiscard]] bool is_forward(Autograd autograd) const noexcept;
  void launching_after_fetch(Autograd autograd, Purpose purpose) noexcept;
  void launching_forward(Autograd autograd) noexcept;
  void start_forward(Autograd autograd, Nanos time) noexcept;
  void start_data() noexcept;
  void evaluation_seen() noexcept;

  void enter(Stage stage, Nanos time) noexcept;
  void start_phase(std::string_view name, Nanos time) noexcept;
  void end_step(Nanos time) noexcept;
  void wait_from(Nanos time) noexcept;

  Stage stage_ = Stage::outside;
  Step step_;
  Batch batch_;
  std::optional<Parent> phase_;
  std::optional<Parent> next_trace_;
  const void* reads_ahead_ = nullptr;  // A loader that gave a batch before the last one was used.
  std::int64_t number_ = 0;
  std::uint64_t nodes_seen_ = 0;
  Nanos last_activity_ = 0;
  Nanos deadline_ = 0;
  // These calls nest, and only the outermost counts.
  unsigned fetches_ = 0;
  unsigned backward_passes_ = 0;
  unsigned optimizers_ = 0;
  bool in_closure_ = false;
  bool inferring_ = false;
  bool has_model_ = false;   // Its first forward pass ran a module or a compiled function.
  bool under_span_ = false;  // The program has its own span around its backward passes.
  bool sees_optimizer_ = false;
};

}  // namespace otel_gpu::pytorch
