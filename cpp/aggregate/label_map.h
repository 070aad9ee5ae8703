#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

#include "base/serial_map.h"
#include "model/event.h"

namespace otel_gpu {

// A value for each label, in order of first use.
template <class Value>
class LabelMap {
 public:
  using Item = std::pair<const Label*, Value>;

  // The reference holds until the next label is added.
  Value& operator[](const Label& label) {
    Item& item = items_[label.number];
    item.first = &label;
    return item.second;
  }

  [[nodiscard]] auto items() const { return items_.values(); }
  [[nodiscard]] std::size_t size() const { return items_.size(); }

  std::vector<Item> take() {
    std::vector<Item> taken;
    taken.reserve(size());
    std::ranges::move(items_.values(), std::back_inserter(taken));
    items_ = {};
    return taken;
  }

 private:
  SerialMap<Item> items_;
};

}  // namespace otel_gpu
