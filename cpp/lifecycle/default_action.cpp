#include "lifecycle/default_action.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <string_view>

#include "base/imports.h"
#include "lifecycle/halt.h"

namespace otel_gpu::default_action {
namespace {

using Action = struct sigaction;
using SetAction = int(int, const Action*, Action*);
using SetHandler = sighandler_t(int, sighandler_t);
using Exit = void(int);

// Our own calls by name are redirected too.
SetAction* real_sigaction = nullptr;
SetHandler* real_signal = nullptr;
SetHandler* real_iso_signal = nullptr;
Exit* real_exit = nullptr;
Exit* real_exit_at_once = nullptr;

std::atomic<Handler> our_handler{nullptr};
std::atomic<pid_t> owner{0};
std::atomic<bool> dying{false};

Action current(int signal) {
  Action action{};
  real_sigaction(signal, nullptr, &action);
  return action;
}

// Go's own stacks have no room for a handler, and its handler for this signal tells us that it is
// there. Elsewhere it is the alternate stack that may be too small: Rust's has 8 KiB.
constexpr int kGoPreemption = SIGURG;

Action action_for(Handler handler) {
  Action action{};
  action.sa_sigaction = handler;
  // It may interrupt itself, so that a deadline holds even if it hangs.
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;
  action.sa_flags |= current(kGoPreemption).sa_flags & SA_ONSTACK;
  sigaddset(&action.sa_mask, halt::kSignal);
  return action;
}

bool is_ours(const Action& action) {
  return action.sa_handler != SIG_DFL && action.sa_sigaction == our_handler;
}

bool stands_in_for(int signal) {
  return std::ranges::find(kSignals, signal) != kSignals.end() && owner == getpid();
}

// Leaves any other action of the program's alone.
void set_stand_in(int signal, bool wanted) {
  const Action present = current(signal);
  if (!is_ours(present) && !(wanted && present.sa_handler == SIG_DFL)) return;
  const Action action = wanted ? action_for(our_handler) : Action{};
  real_sigaction(signal, &action, nullptr);
}

void update_mark() { set_stand_in(kMark, is_ours(current(SIGTERM))); }

void set_stand_ins(bool wanted) {
  for (const int signal : kSignals) set_stand_in(signal, wanted);
  update_mark();
}

int on_sigaction(int signal, const Action* wanted, Action* previous) {
  Action ours{};
  if (dying) wanted = nullptr;
  if (wanted != nullptr && wanted->sa_handler == SIG_DFL && stands_in_for(signal)) {
    ours = action_for(our_handler);
    wanted = &ours;
  }
  if (real_sigaction(signal, wanted, previous) != 0) return -1;
  if (previous != nullptr && is_ours(*previous)) *previous = {};
  if (wanted != nullptr && signal == SIGTERM) update_mark();
  if (wanted != nullptr && signal == kGoPreemption && owner == getpid()) set_stand_ins(true);
  return 0;
}

template <SetHandler*& real>
sighandler_t on_signal(int signal, sighandler_t wanted) {
  Action previous{};
  if (dying || (wanted == SIG_DFL && stands_in_for(signal))) {
    const Action by_default{};
    on_sigaction(signal, &by_default, &previous);
    return previous.sa_handler;
  }
  previous.sa_handler = real(signal, wanted);
  if (signal == SIGTERM) update_mark();
  return is_ours(previous) ? SIG_DFL : previous.sa_handler;
}

// A thread that could not be stopped yet must not end the process in another way.
template <Exit*& real>
void on_exit(int status) {
  if (dying && owner == getpid()) halt::stay();
  real(status);
}

// Before glibc 2.34, libpthread has a sigaction of its own.
bool is_in_libpthread(const void* function) {
  return std::string_view(file_of(function)).find("/libpthread") != std::string_view::npos;
}

void redirect_once() {
  const OpenLibrary libc = open_loaded(LIBC_SO);
  Replacements in_libc;
  Replacements in_libpthread;
  const auto redirect = [&]<class Function>(const char* name, Function*& real, Function* ours) {
    void* found = dlsym(RTLD_DEFAULT, name);
    real = reinterpret_cast<Function*>(found);
    // If another tool has taken the function's place, it would find ours and call it in a circle.
    if (found == dlsym(libc.get(), name) || is_in_libpthread(found))
      in_libc[name] = with_signature(ours);
    if (is_in_libpthread(found)) in_libpthread[name] = with_signature(ours);
  };
  redirect("sigaction", real_sigaction, on_sigaction);
  redirect("signal", real_signal, on_signal<real_signal>);
  redirect("__sysv_signal", real_iso_signal, on_signal<real_iso_signal>);
  redirect("exit", real_exit, on_exit<real_exit>);
  redirect("_exit", real_exit_at_once, on_exit<real_exit_at_once>);
  redirect_calls(libc.get(), in_libc);
  if (!in_libpthread.empty()) redirect_calls(open_loaded(LIBPTHREAD_SO).get(), in_libpthread);
}

}  // namespace

void redirect_libc() { [[maybe_unused]] static const bool once = (redirect_once(), true); }

void stand_in(Handler handler) {
  our_handler = handler;
  owner = getpid();
  set_stand_ins(true);
}

void withdraw() {
  owner = 0;
  set_stand_ins(false);
}

void take_over(int signal, Handler handler) {
  dying = true;
  const Action action = action_for(handler);
  real_sigaction(signal, &action, nullptr);
}

void die_of(int signal) {
  const Action by_default{};
  real_sigaction(signal, &by_default, nullptr);
  kill(getpid(), signal);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

}  // namespace otel_gpu::default_action
