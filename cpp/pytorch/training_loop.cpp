#include "pytorch/training_loop.h"

#include <utility>

#include "capture/ranges.h"
#include "model/schema.h"
#include "pytorch/module_calls.h"
#include "pytorch/torch_library.h"

namespace otel_gpu::pytorch {
namespace {

constexpr Nanos kTimeout = 10 * kSecond;

// A call may have started before we followed the loop.
bool leave_outermost(unsigned& depth) {
  if (depth == 0) return false;
  return --depth == 0;
}

}  // namespace

bool TrainingLoop::wants_capture() const noexcept {
  if (step_.open && step_.range.sampled) return true;
  const bool expected =
      stage_ == Stage::updated || (!step_.open && (deadline_ != 0 || fetches_ != 0));
  return expected && !under_span_ && next_trace_ && next_trace_->sampled;
}

Parent TrainingLoop::launching(Purpose purpose) noexcept {
  if (under_span_) return {};
  const Autograd autograd = read_autograd();
  switch (stage_) {
    case Stage::loading:
      launching_after_fetch(autograd, purpose);
      break;
    case Stage::forward:
      if (batch_.from_evaluation && batch_.inferred && is_forward(autograd)) {
        end_step(now());
        start_forward(autograd, last_activity_);
      } else {
        launching_forward(autograd);
      }
      break;
    case Stage::backward:
      break;
    case Stage::optimizer:
      if (in_closure_ && is_forward(autograd)) start_forward(autograd, now());
      break;
    case Stage::updated:
      if (is_forward(autograd)) {
        end_step(now());
        start_forward(autograd, last_activity_);
      } else if (autograd.enabled) {
        last_activity_ = now();
      } else {
        end_step(last_activity_);
      }
      break;
    case Stage::accumulated:
      // Clipping too runs without gradients, but in no module.
      if (is_forward(autograd) || in_module()) start_forward(autograd, now());
      break;
    case Stage::outside:
    case Stage::evaluating:
      if (is_forward(autograd)) start_forward(autograd, now());
      break;
  }
  return stage_ == Stage::evaluating ? Parent{} : phase_.value_or(step_.range);
}

TrainingLoop::Autograd TrainingLoop::read_autograd() noexcept {
  const torch::Library& torch = torch::library();
  const std::uint64_t nodes = torch.nodes_made();
  const bool enabled = torch.grad_enabled() || module_prepares_training();
  const bool made_node = std::exchange(nodes_seen_, nodes) != nodes;
  if (enabled && made_node && !batch_.recorded && torch.in_autocast_operator())
    return {.enabled = !inferring_, .recorded = false, .ambiguous = true};
  // An autograd.Function, such as a compiled model, makes its node and then turns gradients off.
  // It makes one during inference too.
  inferring_ = !enabled && (inferring_ || !made_node);
  return {.enabled = enabled, .recorded = made_node && !inferring_};
}

bool TrainingLoop::is_forward(Autograd autograd) const noexcept {
  if (!autograd.enabled || autograd.ambiguous) return autograd.recorded;
  // In a loop with a better sign, what autograd records here is arithmetic on the last loss.
  return (autograd.recorded && !step_.has_loader && !has_model_) || in_module();
}

void TrainingLoop::launching_after_fetch(Autograd autograd, Purpose purpose) noexcept {
  start_data();
  if (fetches_ != 0) return;
  // Lightning launches kernels to check a loader's length before it takes the first batch.
  if (purpose == Purpose::compute && (batch_.fetched || autograd.recorded || in_module())) {
    start_forward(autograd, last_activity_);
  } else {
    batch_.recorded |= autograd.recorded;
    last_activity_ = now();
  }
}

void TrainingLoop::start_data() noexcept {
  if (!phase_) start_phase(span_name::kData, batch_.asked);
  step_.has_loader = true;
}

void TrainingLoop::start_forward(Autograd autograd, Nanos time) noexcept {
  const bool interrupts = step_.trains && !step_.has_teacher && !batch_.recorded && inferring_;
  enter(interrupts ? Stage::evaluating : Stage::forward, time);
  if (interrupts) return;
  start_phase(span_name::kForward, time);
  if (!batch_.recorded) wait_from(now());
  launching_forward(autograd);
}

void TrainingLoop::launching_forward(Autograd autograd) noexcept {
  if (autograd.ambiguous) return;
  const bool was_ambiguous = !std::exchange(batch_.unambiguous, true);
  if (number_ == 0 && !has_model_ && autograd.recorded)
    has_model_ = !autograd.enabled || in_module();
  if (autograd.recorded) {
    batch_.recorded = true;
    deadline_ = 0;
  } else if (inferring_ && !batch_.recorded) {
    batch_.inferred = true;
    if (was_ambiguous && step_.trains && !step_.has_teacher) evaluation_seen();
  }
}

void TrainingLoop::expect_steps() noexcept {
  if (stage_ != Stage::outside) return;
  read_autograd();
  wait_from(now());
}

void TrainingLoop::fetch_started(const void* subject, bool under_span) noexcept {
  if (fetches_++ != 0 || under_span_ || stage_ == Stage::backward) return;
  const Nanos time = now();
  const bool enabled = read_autograd().enabled;
  // A forward pass may fetch a second batch: the next one, or one from another loader.
  const bool again = subject == nullptr || subject == batch_.loader;
  const bool evaluated =
      (batch_.recorded ? again : batch_.inferred) || (batch_.from_evaluation && enabled);
  if (evaluated) evaluation_seen();
  if (stage_ == Stage::updated) end_step(time);
  if (under_span || stage_ == Stage::evaluating || (step_.trains && !enabled)) return;
  if (stage_ != Stage::loading) {
    enter(Stage::loading, time);
    batch_.asked = time;
    batch_.fetched = false;
  }
  if (subject == nullptr) {
    reads_ahead_ = nullptr;
  } else if (std::exchange(batch_.loader, subject) == subject && batch_.fetched) {
    reads_ahead_ = subject;
  }
  batch_.after_evaluation |= evaluated;
  // One fetch with gradients off is not enough, since training may run a teacher in the same block.
  batch_.from_evaluation |= !enabled && (evaluated || subject == nullptr);
  deadline_ = 0;
}

void TrainingLoop::fetch_ended(bool returned) noexcept {
  if (!leave_outermost(fetches_) || stage_ != Stage::loading) return;
  last_activity_ = now();
  // A loop that reads ahead, as Accelerate's does, still holds a batch when its loader runs out.
  const bool holds_last = !returned && batch_.after_evaluation && batch_.loader == reads_ahead_;
  batch_.from_evaluation |= holds_last;
  batch_.fetched |= (returned || holds_last) && batch_.loader != nullptr;
  // Started now, while Python can still choose a trace for a step that follows with no fetch.
  if (batch_.from_evaluation && batch_.fetched) start_data();
  if (!step_.open && !returned && !batch_.fetched) {
    enter(Stage::outside, last_activity_);
    batch_.after_evaluation = batch_.from_evaluation = false;
  }
  if (!step_.open || batch_.from_evaluation) wait_from(last_activity_);
}

void TrainingLoop::evaluation_seen() noexcept {
  if (step_.trains) {
    enter(Stage::evaluating, now());
    batch_ = {};
  } else {
    end_step(now());
  }
}

void TrainingLoop::backward_started(bool under_span) noexcept {
  if (backward_passes_++ != 0) return;
  const Nanos time = now();
  under_span_ = under_span;
  if (under_span || stage_ == Stage::updated) end_step(time);
  if (under_span) return;
  if (stage_ == Stage::loading) {  // The forward pass launched nothing that we saw.
    start_data();
    enter(Stage::forward, last_activity_);
    start_phase(span_name::kForward, last_activity_);
  }
  enter(Stage::backward, time);
  start_phase(span_name::kBackward, time);
  step_.has_teacher |= !step_.trains && step_.has_loader && batch_.inferred;
  step_.trains = step_.open;
  batch_ = {};
}

void TrainingLoop::backward_ended(bool ran_optimizer) noexcept {
  if (!leave_outermost(backward_passes_) || stage_ != Stage::backward) return;
  const Nanos time = now();
  if (optimizers_ != 0) {
    enter(Stage::optimizer, time);
    start_phase(span_name::kOptimizer, time);
  } else {
    enter(ran_optimizer || step_.updated_in_backward ? Stage::updated : Stage::accumulated, time);
  }
  nodes_seen_ = torch::library().nodes_made();
  inferring_ = false;
}

void TrainingLoop::optimizer_started(const void* subject, bool has_closure) noexcept {
  step_.updated_in_backward |= stage_ == Stage::backward;
  if (optimizers_++ != 0 || under_span_ || stage_ == Stage::backward) return;
  const Nanos time = now();
  const bool again = subject != nullptr && subject == step_.first_optimizer;
  if (stage_ == Stage::updated && (again || has_closure)) end_step(time);
  in_closure_ = has_closure;
  if (has_closure) return;  // The forward and backward passes come first.
  if (stage_ == Stage::loading) start_data();
  enter(Stage::optimizer, time);
  start_phase(span_name::kOptimizer, time);
  if (step_.first_optimizer == nullptr) step_.first_optimizer = subject;
}

void TrainingLoop::optimizer_ended() noexcept {
  if (!leave_outermost(optimizers_) || under_span_ || stage_ == Stage::backward) return;
  sees_optimizer_ = true;
  step_.trains = step_.open;
  enter(Stage::updated, now());
  nodes_seen_ = torch::library().nodes_made();
  inferring_ = false;
}

// The only sign of an update that is done by hand, or by an optimizer that is compiled whole.
void TrainingLoop::gradients_cleared() noexcept {
  // With the next batch under way, a loop that has an optimizer has merely skipped an update.
  const bool updated =
      step_.trains && stage_ != Stage::updated && !(sees_optimizer_ && batch_.fetched);
  if (updated && optimizers_ == 0 && backward_passes_ == 0) enter(Stage::updated, now());
}

void TrainingLoop::time_out() noexcept {
  if (stage_ == Stage::updated) {
    end_updated_step();
  } else {
    evaluation_seen();
  }
  deadline_ = 0;
}

void TrainingLoop::end_updated_step() noexcept {
  if (stage_ == Stage::updated) end_step(last_activity_);
}

void TrainingLoop::finish() noexcept {
  end_step(stage_ == Stage::updated ? last_activity_ : now());
  next_trace_.reset();
  deadline_ = 0;
  fetches_ = backward_passes_ = optimizers_ = 0;
}

void TrainingLoop::enter(Stage stage, Nanos time) noexcept {
  if (phase_) ranges::end(*phase_, time);
  phase_.reset();
  stage_ = stage;
  last_activity_ = time;
  deadline_ = 0;
  if (stage == Stage::updated) {
    batch_ = {};
    wait_from(time);
  }
}

void TrainingLoop::start_phase(std::string_view name, Nanos time) noexcept {
  if (!step_.open && next_trace_) {
    step_ = {.range = ranges::start_step(*next_trace_, span_name::kTrainingStep, number_, time),
             .open = true};
    next_trace_.reset();
  }
  if (step_.open) phase_ = ranges::start_phase(step_.range, name, time);
}

void TrainingLoop::end_step(Nanos time) noexcept {
  enter(Stage::outside, time);
  if (step_.open) ranges::end(step_.range, time, step_.trains ? "" : span_name::kEvaluation);
  if (step_.trains) ++number_;
  step_ = {};
  batch_ = {};
  wait_from(time);
}

void TrainingLoop::wait_from(Nanos time) noexcept { deadline_ = time + kTimeout; }

}  // namespace otel_gpu::pytorch
