#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

namespace otel_gpu {

// A hash table for keys that count up, such as a vendor's ids for launches. Neighbours stay
// neighbours in memory, so keys that come in order miss no cache, and a steady stream of them
// allocates nothing. Every operation is looked up several times, and std::unordered_map does
// neither.
template <class Value>
class SerialMap {
 public:
  // References and pointers hold until the next key is added, or it shrinks.
  Value& operator[](std::uint64_t key) {
    Value* found = find(key);
    return found != nullptr ? *found : add(key);
  }

  Value* find(std::uint64_t key) {
    const Position position = link_to(key);
    return position != kNone ? &nodes_[position].value : nullptr;
  }

  std::optional<Value> take(std::uint64_t key) {
    Position& link = link_to(key);
    if (link == kNone) return std::nullopt;
    Node& node = nodes_[link];
    link = std::exchange(node.next, kErased);
    --size_;
    return std::move(node.value);
  }

  // Returns how many it erased.
  template <class Predicate>
  std::size_t erase_if(Predicate unwanted) {
    const std::size_t before = size_;
    for (Node& node : nodes_) {
      if (node.live() && unwanted(node.value)) take(node.key);
    }
    return before - size_;
  }

  // Gives back the memory that more keys took than it has now.
  void shrink() {
    chains_ = std::vector<Position>(std::bit_ceil(size_ + kFewestChains), kNone);
    rebuild();
    nodes_.shrink_to_fit();
  }

  // In the order that they were added.
  auto values() { return values_of(nodes_); }
  [[nodiscard]] auto values() const { return values_of(nodes_); }

  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  using Position = std::uint32_t;
  static constexpr Position kNone = ~Position{0};
  static constexpr Position kErased = kNone - 1;
  static constexpr std::size_t kFewestChains = 16;

  struct Node {
    std::uint64_t key;
    Position next;
    Value value{};

    [[nodiscard]] bool live() const { return next != kErased; }
  };

  static auto values_of(auto& nodes) {
    return nodes | std::views::filter(&Node::live) | std::views::transform(&Node::value);
  }

  // The high bits are folded in for ids that go up in steps, as CUPTI numbers every call.
  Position& chain_of(std::uint64_t key) {
    const auto bits = static_cast<unsigned>(std::countr_zero(chains_.size()));
    return chains_[(key + (key >> bits)) & (chains_.size() - 1)];
  }

  Position& link_to(std::uint64_t key) {
    Position* link = &chain_of(key);
    while (*link != kNone && nodes_[*link].key != key) link = &nodes_[*link].next;
    return *link;
  }

  Value& add(std::uint64_t key) {
    if (size_ == chains_.size() || nodes_.size() >= 2 * size_ + kFewestChains) rebuild();
    ++size_;
    const Position next = std::exchange(chain_of(key), static_cast<Position>(nodes_.size()));
    return nodes_.emplace_back(key, next).value;
  }

  void rebuild() {
    std::erase_if(nodes_, [](const Node& node) { return !node.live(); });
    if (size_ == chains_.size()) {
      chains_.assign(4 * size_, kNone);
    } else {
      for (const Node& node : nodes_) chain_of(node.key) = kNone;
    }
    Position position = 0;
    for (Node& node : nodes_) node.next = std::exchange(chain_of(node.key), position++);
  }

  std::vector<Node> nodes_;
  std::vector<Position> chains_ = std::vector<Position>(kFewestChains, kNone);
  std::size_t size_ = 0;
};

}  // namespace otel_gpu
