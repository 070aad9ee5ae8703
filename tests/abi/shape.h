// A type's shape is a short text that says how it lies in memory or is passed, so that our types
// can be compared with a vendor's whatever they are called:
//
//   "4"         an integer, enumeration, structure or array of 4 bytes
//   "f8"        a floating-point number of 8 bytes
//   "*4", "**"  a pointer to such a value, and a pointer to a pointer
//   "*"         a pointer to void, to a function, or to a structure of unknown size or over 8 bytes
//   "4(8, *)"   a function's result and parameters
//
// A structure of up to 8 bytes counts as an integer, since vendors wrap their handles in one.

#pragma once

#include <cstddef>
#include <initializer_list>
#include <type_traits>

namespace layout {

struct Shape {
  char text[80]{};

  constexpr Shape(const char* start = "") { *this += start; }

  constexpr Shape& operator+=(const char* more) {
    char* end = text;
    while (*end != '\0') ++end;
    while (*more != '\0') *end++ = *more++;
    return *this;
  }

  constexpr Shape& operator+=(std::size_t number) {
    if (number >= 10) *this += number / 10;
    const char digit[] = {static_cast<char>('0' + number % 10), '\0'};
    return *this += digit;
  }

  constexpr bool operator==(const Shape&) const = default;
};

template <class Type>
concept HasShapeBehindPointer =
    std::is_scalar_v<Type> || (std::is_object_v<Type> && sizeof(Type) <= 8);

template <class Type>
constexpr Shape shape_of() {
  if constexpr (std::is_void_v<Type>) {
    return "void";
  } else if constexpr (!std::is_pointer_v<Type>) {
    return Shape(std::is_floating_point_v<Type> ? "f" : "") += sizeof(Type);
  } else if constexpr (HasShapeBehindPointer<std::remove_pointer_t<Type>>) {
    return Shape("*") += shape_of<std::remove_pointer_t<Type>>().text;
  } else {
    return "*";
  }
}

template <class Result, class... Parameters>
constexpr Shape shape_of_call(Result (* /*function*/)(Parameters...)) {
  Shape shape = shape_of<Result>() += "(";
  const char* separator = "";
  for (const Shape& parameter : std::initializer_list<Shape>{shape_of<Parameters>()...}) {
    (shape += separator) += parameter.text;
    separator = ", ";
  }
  return shape += ")";
}

template <Shape Found, Shape InTable>
constexpr bool same_shape() {
  static_assert(Found == InTable);  // Failing here makes the compiler print both.
  return Found == InTable;
}

}  // namespace layout
