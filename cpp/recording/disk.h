#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// A recording's dealings with the file system. What is made here, only its owner can read.
namespace otel_gpu::recording::disk {

// With those above it that are missing. Returns errno, or zero.
int make_folder(const std::string& path);

// Adds all of `bytes` to a file, or none. Returns errno, or zero.
int append(const std::string& path, std::string_view bytes);

bool exists(const std::string& path);

enum class Room : std::uint8_t { plenty, only_for_totals, none };

// What the folder's disk would have left after `bytes` more.
Room room_after(const std::string& folder, std::uint64_t bytes);

// RLIMIT_FSIZE.
std::uint64_t largest_file();

}  // namespace otel_gpu::recording::disk
