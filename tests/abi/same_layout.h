#pragma once

#include <cstddef>
#include <type_traits>

#define SAME_PLACE(Ours, ours, Theirs, theirs)                     \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs)); \
  static_assert(sizeof(Ours::ours) == sizeof(Theirs::theirs))

#define SAME_VALUE(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs))

// Whether two types are passed alike.
template <class Ours, class Theirs>
constexpr bool passed_alike() {
  if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>) {
    return std::is_same_v<Ours, Theirs>;
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_class_v<Ours> == std::is_class_v<Theirs>;
  }
}

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
constexpr bool called_alike(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  return passed_alike<OurResult, TheirResult>() && (passed_alike<Ours, Theirs>() && ...);
}

#define SAME_CALL(Ours, Theirs) \
  static_assert(called_alike(std::decay_t<Ours>{}, std::decay_t<Theirs>{}))
