// The part of ITT that a tool sees. tests/abi/itt_layout.cpp holds it to Intel's headers.

#pragma once

#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace otel_gpu::xpu::itt {

inline constexpr int kUnsigned64 = 1;

struct Domain {
  int enabled;  // The program calls us only for one that is.
  const char* name;
  void* wide_name;
  int unused;
  void* collectors_data;
  Domain* next;
};

struct String {
  const char* text;
  void* wide_text;
  int unused;
  void* collectors_data;
  String* next;
};

struct Id {
  std::array<unsigned long long, 3> parts;
};

struct Function {
  const char* name;  // Null in the last.
  void** pointer;
  void* initial;
  void* absent;
  int group;
};

// Each library that uses ITT has one.
struct Client {
  std::array<unsigned char, 8> magic;
  std::array<long, 6> unused;
  pthread_mutex_t mutex;
  void* collector;
  void* error_handler;
  const char** paths;
  Function* functions;
};

using CreateDomain = Domain*(const char* name);
using CreateString = String*(const char* text);
using BeginTask = void(Domain*, Id task, Id parent, String* name);
using EndTask = void(Domain*);
using EndOverlappedTask = void(Domain*, Id task);
using AddMetadata = void(Domain*, Id task, String* key, int type, std::size_t count, void* values);

}  // namespace otel_gpu::xpu::itt
