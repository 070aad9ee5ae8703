// The rows of a table of facts about a vendor's interface. Each row names something of ours, the
// vendor's counterpart, and what the vendor's headers say of it on 64-bit Linux. A table passes by
// compiling. Ours is always held to the row, and the vendor's too if WITH_HEADERS is defined.
//
// Never take a row's numbers from our own declarations: the test doubles share those, so the row is
// all that ties them to the vendor. To add one, guess and compile with the vendor's headers. The
// error about "the vendor's" has the right value.

#pragma once

#include <cstddef>
#include <type_traits>

#include "shape.h"

// A table defines this as empty again before rows that the headers at hand are too old for.
#ifdef WITH_HEADERS
#define IN_HEADERS(...) __VA_ARGS__
#else
#define IN_HEADERS(...)
#endif

namespace layout {

template <class OurType, class TheirType = void>
struct Pair {
  using Ours = OurType;
  using Theirs = TheirType;
};

}  // namespace layout

#define JOIN_TOKENS(first, second) first##second
#define ROWS_AT(line) JOIN_TOKENS(RowsAtLine, line)
#define FOR_BOTH(CHECK, ours, theirs, ...)                \
  IN_HEADERS(CHECK("the vendor's", theirs, __VA_ARGS__);) \
  CHECK("ours", ours, __VA_ARGS__)

#define CHECK_VALUE(whose, name, value) static_assert(static_cast<long>(name) == (value), whose)
#define CHECK_SHAPE(whose, found, shape) \
  static_assert(layout::same_shape<(found), (shape)>(), whose)
#define CHECK_CALL(whose, function, shape) \
  CHECK_SHAPE(whose, layout::shape_of_call(std::decay_t<__typeof__(function)>{}), shape)
#define CHECK_FIELD_SHAPE(whose, field, shape) \
  CHECK_SHAPE(whose, layout::shape_of<decltype(field)>(), shape)

// A constant or an enumerator.
#define VALUE(ours, theirs, value) FOR_BOTH(CHECK_VALUE, ours, theirs, value)

// A function, a pointer to one, or the type of either.
#define CALL(ours, theirs, shape) FOR_BOTH(CHECK_CALL, ours, theirs, shape)

// Opens a structure. The rows below go between braces after it.
#define STRUCT(ours, theirs) struct ROWS_AT(__LINE__) : layout::Pair<ours IN_HEADERS(, theirs)>

// For a structure that is passed by value, lies in an array, or is ours for the vendor to fill.
#define SIZE(size) VALUE(sizeof(Ours), sizeof(Theirs), size)

// For a structure of which we declare and copy the start. Later releases may make it longer.
#define START_OF(size)                                                 \
  IN_HEADERS(static_assert(sizeof(Theirs) >= (size), "the vendor's");) \
  static_assert(sizeof(Ours) <= (size), "ours")

// For a field of ours that is only a part of the vendor's, or spans several.
#define OFFSET(ours, theirs, offset) VALUE(offsetof(Ours, ours), offsetof(Theirs, theirs), offset)

#define FIELD(ours, theirs, offset, shape) \
  OFFSET(ours, theirs, offset);            \
  FOR_BOTH(CHECK_FIELD_SHAPE, Ours::ours, Theirs::theirs, shape)
