#include "pytorch/backward.h"

#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <string_view>

#include "capture/current_parent.h"
#include "python/current_span.h"
#include "pytorch/steps.h"

namespace otel_gpu::pytorch {
namespace {

using python::HeldParent;
using python::Lifetime;

// A Parent that one writer changes and launches read without a lock (a sequence lock).
class SharedParent {
 public:
  void store(const HeldParent& held) noexcept {
    const Parent& parent = held.parent;
    ++version_;
    high_ = parent.trace.high;
    low_ = parent.trace.low;
    span_ = parent.span;
    sampled_ = parent.sampled;
    shared_ = parent.shared;
    ended_ = parent.ended;
    name_ = parent.name;
    range_ = parent.range;
    slot_ = held.lifetime.slot;
    serial_ = held.lifetime.serial;
    ++version_;
  }

  // Caught mid-change it is unattributed: a second pass is starting or ending just then.
  [[nodiscard]] HeldParent load() const noexcept {
    const std::uint64_t version = version_;
    Parent parent{.trace = {.high = high_, .low = low_},
                  .span = span_,
                  .sampled = sampled_,
                  .shared = shared_,
                  .ended = ended_,
                  .range = range_};
    parent.set_name(name_);
    const HeldParent held{.parent = parent, .lifetime = {.slot = slot_, .serial = serial_}};
    return version % 2 == 0 && version == version_ ? held : HeldParent{};
  }

 private:
  std::atomic<std::uint64_t> version_{0}, high_{0}, low_{0}, span_{0}, serial_{0};
  std::atomic<bool> sampled_{false}, shared_{false}, ended_{false};
  std::atomic<SpanNameId> name_{0};
  std::atomic<RangeId> range_{0};
  std::atomic<Lifetime::Slot*> slot_{nullptr};
};

SharedParent common_parent;

// Guarded by the GIL, and never destroyed, as a daemon thread may be in a pass at exit.
std::list<HeldParent>& running() {
  static auto* passes = new std::list<HeldParent>;
  return *passes;
}

void update_common_parent() {
  const std::list<HeldParent>& passes = running();
  const bool unanimous =
      !passes.empty() &&
      std::ranges::adjacent_find(passes, std::not_equal_to(), &HeldParent::parent) == passes.end();
  const HeldParent held = unanimous ? passes.front() : HeldParent{};
  if (held.parent != common_parent.load().parent) common_parent.store(held);
}

// With its span's lifetime, since another thread may end that span in the middle of the pass.
HeldParent parent_of_new_pass() {
  if (python::under_span())
    return {.parent = current_parent(), .lifetime = python::current_lifetime()};
  const Parent parent = current_parent();
  const bool nested = on_backward_thread() && parent.known();
  return {.parent = parent, .lifetime = nested ? common_parent.load().lifetime : Lifetime{}};
}

// Plain C API and no destructors: at exit, CPython unwinds a daemon thread through this frame.
PyObject* call(PyObject* functions, PyObject* arguments, PyObject* keywords) {
  PyObject* run_backward = PyTuple_GET_ITEM(functions, 0);
  PyObject* tracer = PyObject_CallNoArgs(PyTuple_GET_ITEM(functions, 1));
  if (tracer == nullptr) return nullptr;
  const bool only_traced = tracer != Py_None;
  Py_DECREF(tracer);
  if (only_traced) return PyObject_Call(run_backward, arguments, keywords);

  const std::uint64_t started = backward_started();
  const auto pass = running().insert(running().end(), parent_of_new_pass());
  update_common_parent();
  PyObject* result = PyObject_Call(run_backward, arguments, keywords);
  running().erase(pass);
  update_common_parent();
  backward_ended(started);
  return result;
}

}  // namespace

nanobind::object wrap_backward(nanobind::handle run_backward, nanobind::handle get_tracer) {
  static PyMethodDef method{
      .ml_name = "_engine_run_backward",
      .ml_meth = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)),
      .ml_flags = METH_VARARGS | METH_KEYWORDS,
      .ml_doc = nullptr};
  PyObject* wrapper =
      PyCFunction_New(&method, nanobind::make_tuple(run_backward, get_tracer).ptr());
  if (wrapper == nullptr) throw nanobind::python_error();
  return nanobind::steal(wrapper);
}

bool on_backward_thread() noexcept {
  thread_local const bool named_so = [] {
    std::array<char, 16> name{};
    prctl(PR_GET_NAME, name.data());
    return std::string_view(name.data()).starts_with("pt_autograd");
  }();
  return named_so;
}

Parent backward_parent() noexcept { return common_parent.load().now(); }

}  // namespace otel_gpu::pytorch
