#include "lifecycle/halt.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstring>

#include "base/finally.h"
#include "lifecycle/call_stack.h"
#include "lifecycle/default_action.h"

namespace otel_gpu::halt {
namespace {

std::atomic<const Interpreter*> interpreter{nullptr};
std::atomic<bool> begun{false};

#ifdef __x86_64__
// It is returned to and not called, so the stack is not aligned as a function expects.
[[gnu::force_align_arg_pointer]] void stay_on_return() { stay(); }

// The kernel has set a blocking call up to be made again. If it were, it could take a job, a
// connection or a lock away from the processes that live on.
bool is_blocked(const CallStack& stack) {
  const auto& registers = stack.interrupted->uc_mcontext.gregs;
  constexpr std::array<unsigned char, 2> kSyscall{0x0f, 0x05};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (std::memcmp(reinterpret_cast<void*>(registers[REG_RIP]), kSyscall.data(), 2) != 0)
    return false;
  const bool may_be_the_gil = stack.innermost == Code::interpreter &&
                              registers[REG_RAX] == SYS_futex &&
                              (registers[REG_RSI] & FUTEX_PRIVATE_FLAG) != 0;
  return !may_be_the_gil;
}

// Untraced, a handler that has passed the signal on does not get to its next line.
void leave_handlers(ucontext_t& ours, const CallStack& stack) {
  ours.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(stack.past_handlers);
  ours.uc_mcontext.gregs[REG_RSP] = reinterpret_cast<greg_t>(stack.interrupted);
}
#else
void stay_on_return() { stay(); }
bool is_blocked(const CallStack&) { return false; }
void leave_handlers(ucontext_t&, const CallStack&) {}
#endif

std::uintptr_t stop_address() { return reinterpret_cast<std::uintptr_t>(stay_on_return); }

void stop_this_thread(int /*signal*/, siginfo_t* /*info*/, void* context) {
  if (!begun) return;
  const Finally restore([saved = errno] { errno = saved; });
  ucontext_t& ours = *static_cast<ucontext_t*>(context);
  const Interpreter* python = interpreter;
  if (python != nullptr) python->hook_this_thread();
  const CallStack stack = CallStack::of_this_thread(stop_address());
  if (stack.interrupted == nullptr) return;
  if (stack.past_handlers != 0) leave_handlers(ours, stack);
  if (stack.is_a_needed_librarys_thread()) sigaddset(&ours.uc_sigmask, kSignal);

  const bool here =
      !stack.has_needed_code &&
      (stack.in_system_function ? is_blocked(stack) : stack.innermost == Code::program);
  // The interpreter's own code may be in the middle of anything, and is left to its hook.
  const bool on_return = stack.innermost != Code::interpreter &&
                         stack.returns_to == Code::program && stack.return_address != nullptr;
  if (!here && !on_return) return;
  if (python != nullptr && python->runs_needed_code()) return;
  if (here) stay();
  *stack.return_address = stop_address();
}

void interrupt(pid_t thread) { syscall(SYS_tgkill, getpid(), thread, kSignal); }

}  // namespace

void set_interpreter(const Interpreter* python) { interpreter = python; }

void alert_interpreter() {
  if (const Interpreter* python = interpreter) python->alert();
}

// The unwinder sets itself up at its first use.
void prepare() { CallStack::of_this_thread(0); }

void begin() {
  // A stack with wrong unwinding tables must not change what the process dies of, nor may abort().
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT})
    default_action::take_over(fault, [](int, siginfo_t*, void*) { stay(); });
  const Interpreter* python = interpreter;
  survey_code(python != nullptr ? python->code : nullptr);
  default_action::take_over(kSignal, stop_this_thread);
  begun = true;
}

void stop_threads() {
  if (!begun) return;
  interrupt(static_cast<pid_t>(syscall(SYS_gettid)));  // The list may not be there to read.
  const int list = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  alignas(dirent64) std::array<char, 1024> entries;
  for (long size = 0; (size = syscall(SYS_getdents64, list, entries.data(), entries.size())) > 0;) {
    for (const char* next = entries.data(); next < entries.data() + size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(next);
      next += entry->d_reclen;
      pid_t thread = 0;
      if (std::from_chars(entry->d_name, next, thread).ec == std::errc{}) interrupt(thread);
    }
  }
  close(list);
}

void stay() {
  // At a fatal signal all others are welcome, since the one that ends the process needs a thread to
  // reach. At os._exit, one that the program has put off must stay pending.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, kSignal);
  if (begun) pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  if (const Interpreter* python = interpreter) python->release_lock();
  for (;;) pause();
}

}  // namespace otel_gpu::halt
