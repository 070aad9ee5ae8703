#include "lifecycle/call_stack.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace otel_gpu::halt {
namespace {

using namespace std::string_view_literals;

// How the files' names start.
constexpr std::array kSystem{"libc.so"sv,   "libc-"sv,    "libpthread"sv, "libdl."sv,  "librt."sv,
                             "libstdc++"sv, "libgcc_s"sv, "linux-vdso"sv, "libasan"sv, "libtsan"sv};
constexpr std::array kNeeded{
    // Ours, the loader, and other mallocs.
    "libotel_gpu"sv, "ld-"sv, "libjemalloc"sv, "libtcmalloc"sv, "libtbbmalloc"sv, "libmimalloc"sv,
    // NVIDIA, AMD, Intel and OpenCL.
    "libcuda"sv, "libcupti"sv, "libnvidia-"sv, "libnvperf"sv, "libamd"sv, "libhsa"sv,
    "librocprofiler"sv, "libze_"sv, "libpti"sv, "libigdrcl"sv, "libOpenCL"sv, "libpocl"sv,
    // The exporters.
    "cygrpc"sv, "libgrpc"sv, "libssl"sv, "libcrypto"sv};
// Modules that must not lose the GIL halfway: ours, protobuf's, and greenlet, which moves stacks.
constexpr std::array kLikeTheInterpreter{"_native."sv, "_message."sv, "_greenlet."sv};

constexpr int kDeepestStack = 4096;

struct Segment {
  std::uintptr_t start;
  std::uintptr_t size;
  Code code;
};

// A signal handler can neither allocate nor ask the loader for each frame.
std::array<Segment, 256> segments;
std::size_t segment_count = 0;

Code code_in(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const auto starts = [file](std::string_view start) { return file.starts_with(start); };
  if (std::ranges::any_of(kSystem, starts)) return Code::system;
  if (std::ranges::any_of(kLikeTheInterpreter, starts)) return Code::interpreter;
  return std::ranges::any_of(kNeeded, starts) ? Code::needed : Code::program;
}

Code code_at(std::uintptr_t address) {
  for (const Segment& segment : std::span(segments.data(), segment_count))
    if (address - segment.start < segment.size) return segment.code;
  return Code::program;
}

template <class Type>
Type* at(std::uintptr_t address) {
  return reinterpret_cast<Type*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Takes the frames from the innermost on.
class Walk {
 public:
  explicit Walk(std::uintptr_t last_frame) : last_frame_(last_frame) {}

  CallStack stack;

  bool add(_Unwind_Context* frame) {
    int was_interrupted = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (address == 0) return false;
    const std::uintptr_t stack_pointer = _Unwind_GetCFA(frame);
    const Code code = code_at(address);
    if (was_interrupted != 0) {
      // The frame before was the kernel's, which holds the interrupted registers.
      stack = {.interrupted = at<ucontext_t>(last_stack_pointer_),
               .past_handlers = stack.interrupted != nullptr ? last_address_ : 0,
               .in_system_function = code == Code::system};
    }
    if (stack.innermost == Code::system) stack.innermost = code;
    stack.outermost = code;
    if (code == Code::needed) {
      stack.has_needed_code = true;
      stack.returns_to = Code::system;
      stack.return_address = nullptr;
    } else if (code != Code::system && stack.returns_to == Code::system) {
      stack.returns_to = code;
      auto* pushed = at<std::uintptr_t>(stack_pointer) - 1;  // As x86 does at a call.
      if (was_interrupted == 0 && *pushed == address) stack.return_address = pushed;
    }
    last_address_ = address;
    last_stack_pointer_ = stack_pointer;
    return address != last_frame_ && ++depth_ < kDeepestStack;
  }

 private:
  std::uintptr_t last_frame_;
  std::uintptr_t last_address_ = 0;
  std::uintptr_t last_stack_pointer_ = 0;
  int depth_ = 0;
};

}  // namespace

void survey_code(const void* interpreter) noexcept {
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* python) {
        for (const auto& header : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
          if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
          Segment segment{.start = library->dlpi_addr + header.p_vaddr,
                          .size = header.p_memsz,
                          .code = code_in(library->dlpi_name)};
          if (reinterpret_cast<std::uintptr_t>(python) - segment.start < segment.size)
            segment.code = Code::interpreter;
          if (segment.code != Code::program && segment_count < segments.size())
            segments[segment_count++] = segment;
        }
        return 0;
      },
      const_cast<void*>(interpreter));
}

CallStack CallStack::of_this_thread(std::uintptr_t last_frame) noexcept {
  Walk walk(last_frame);
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* state) {
        return static_cast<Walk*>(state)->add(frame) ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &walk);
  return walk.stack;
}

}  // namespace otel_gpu::halt
