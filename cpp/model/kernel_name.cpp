#include "model/kernel_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <vector>

namespace otel_gpu {
namespace {

using Words = std::vector<std::string_view>;

// Entry points that only run their template argument (CUTLASS, Eigen, Kokkos style).
constexpr auto kLaunchers =
    std::to_array<std::string_view>({"Kernel", "Kernel2", "kernel", "device_kernel"});

// Template arguments that say nothing of what a kernel computes.
constexpr auto kPlainWords = std::to_array<std::string_view>(
    {"bool",          "char",       "short",          "int",           "long",
     "signed",        "unsigned",   "float",          "double",        "void",
     "const",         "true",       "false",          "operator",      "complex",
     "Half",          "BFloat16",   "half",           "half_t",        "float2",
     "float4",        "array",      "Array",          "tuple",         "C",
     "pair",          "ReduceOp",   "func_wrapper_t", "AUnaryFunctor", "BUnaryFunctor",
     "BinaryFunctor", "OpaqueType", "bfloat16_t"});
constexpr auto kPlainPrefixes = std::to_array<std::string_view>(
    {"__", "gpu_kernel_impl", "gpu_index_kernel", "TensorList", "OffsetCalculator",
     "TrivialOffsetCalculator", "LoadWith", "StoreWith"});

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

bool is_word_character(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || c == '.' || byte >= 0x80;
}

bool is_telling(std::string_view word) {
  return !is_digit(word[0]) && std::ranges::count(kPlainWords, word) == 0 &&
         std::ranges::none_of(kPlainPrefixes,
                              [&](auto prefix) { return word.starts_with(prefix); });
}

struct Parts {
  std::string_view function;
  Words arguments;  // The function's template arguments, nested ones too, without namespaces.
};

// Reads "void ns::function<Arguments...>(Parameters...)". Whatever stands in parentheses, braces or
// square brackets is skipped: parameters, casts, lambdas and ABI tags.
Parts parse_demangled(std::string_view text) {
  Parts parts;
  int skipped_depth = 0;
  int template_depth = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (!is_word_character(c)) {
      if (c == '(' || c == '{' || c == '[') ++skipped_depth;
      if (c == ')' || c == '}' || c == ']') --skipped_depth;
      if (skipped_depth == 0)
        template_depth += static_cast<int>(c == '<') - static_cast<int>(c == '>');
      ++at;
      continue;
    }
    const std::size_t start = at;
    while (at < text.size() && is_word_character(text[at])) ++at;
    const std::string_view word = text.substr(start, at - start);
    if (skipped_depth != 0 || text.substr(at).starts_with("::")) continue;
    if (template_depth == 0) {
      parts = {.function = word, .arguments = {}};
    } else {
      parts.arguments.push_back(word);
    }
  }
  return parts;
}

// The demangler refuses symbols over 1,024 characters, but their identifiers can still be read:
// "_ZN7cutlass6KernelINS_4conv23ImplicitGemmConvolutionI...".
Parts parse_mangled(std::string_view text) {
  Parts parts;
  bool in_arguments = false;
  while (!text.empty()) {
    std::size_t length = 0;
    const auto digits = static_cast<std::size_t>(
        std::from_chars(text.data(), text.data() + text.size(), length).ptr - text.data());
    if (length == 0 || length > text.size() - digits) {
      in_arguments = !parts.function.empty();
      text.remove_prefix(1);
      continue;
    }
    const std::string_view word = text.substr(digits, length);
    text.remove_prefix(digits + length);
    if (!in_arguments) {
      parts.function = word;
    } else if (text.starts_with('I')) {  // A template, so not a namespace.
      parts.arguments.push_back(word);
    }
  }
  return parts;
}

}  // namespace

std::string demangle(const std::string& symbol) {
  // Without this check a kernel called "f" would become "float".
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  return demangled ? demangled.get() : symbol;
}

std::string shorten(std::string_view demangled) {
  const bool mangled = demangled.starts_with("_Z");
  if (!mangled && demangled.find_first_of("(<") == std::string_view::npos) {
    return std::string(demangled);
  }
  const Parts parts = mangled ? parse_mangled(demangled) : parse_demangled(demangled);
  if (parts.function.empty()) return std::string(demangled);
  const auto telling = std::ranges::find_if(parts.arguments, is_telling);
  if (telling == parts.arguments.end()) return std::string(parts.function);
  if (std::ranges::count(kLaunchers, parts.function) != 0) return std::string(*telling);
  return std::string(parts.function) + "<" + std::string(*telling) + ">";
}

std::optional<CollectiveKind> collective_in(std::string_view short_name) {
  // As in "ncclDevKernel_AllReduce_Sum_f32_RING_LL".
  constexpr std::string_view kMarker = "Kernel_";
  const std::size_t marker = short_name.find(kMarker);
  if (!short_name.starts_with("nccl") || marker == std::string_view::npos) return std::nullopt;
  short_name.remove_prefix(marker + kMarker.size());
  return nccl_kind(short_name.substr(0, short_name.find('_')));
}

}  // namespace otel_gpu
