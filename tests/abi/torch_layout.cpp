// Holds our declarations to PyTorch's own. tests/frameworks/test_operators.py compiles it against
// the installed PyTorch, with -fno-access-control.

#include <cstddef>
#include <type_traits>

#include "pytorch/torch_abi.h"

#if __has_include(<ATen/record_function.h>)
#include <ATen/record_function.h>

using namespace otel_gpu::pytorch::torch;

#define SAME_PLACE(Type, ours, theirs)                               \
  static_assert(offsetof(Type, ours) == offsetof(at::Type, theirs)); \
  static_assert(sizeof(Type::ours) == sizeof(at::Type::theirs))

static_assert(offsetof(RecordFunction, scope) ==
              offsetof(at::RecordFunction, step_callbacks_.scope_));
SAME_PLACE(RecordFunction, sequence, sequence_nr_);
SAME_PLACE(RecordFunction, forward_thread, fwd_thread_id_);

SAME_PLACE(RecordFunctionCallback, start, start_);
SAME_PLACE(RecordFunctionCallback, end, end_);
SAME_PLACE(RecordFunctionCallback, sampling_probability, sampling_prob_);
SAME_PLACE(RecordFunctionCallback, scopes, scopes_);
SAME_PLACE(RecordFunctionCallback, needs_inputs, needs_inputs_);
SAME_PLACE(RecordFunctionCallback, needs_outputs, needs_outputs_);
SAME_PLACE(RecordFunctionCallback, needs_ids, needs_ids_);
static_assert(sizeof(RecordFunctionCallback) == sizeof(at::RecordFunctionCallback));
static_assert(std::is_trivially_copyable_v<at::RecordFunctionCallback>);
static_assert(sizeof(NoContext) == sizeof(std::unique_ptr<at::ObserverContext>));
static_assert(std::is_same_v<CallbackHandle, at::CallbackHandle>);

static_assert(kOperator == static_cast<int>(at::RecordScope::FUNCTION));
static_assert(kBackwardNode == static_cast<int>(at::RecordScope::BACKWARD_FUNCTION));
#endif
