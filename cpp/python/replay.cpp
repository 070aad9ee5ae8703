#include "python/replay.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <stdexcept>

#include "replay/replay.h"

namespace nb = nanobind;

namespace otel_gpu::python {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig>;

template <class Value>
Value field(nb::handle object, const char* name) {
  return nb::cast<Value>(object.attr(name));
}

// `texts` are those of the enum's values, in order.
template <class Enum, class Texts>
Enum enum_field(nb::handle object, const char* name, const Texts& texts) {
  const auto found = std::ranges::find(texts, field<std::string>(object, name));
  if (found == texts.end()) throw std::invalid_argument(name);
  return static_cast<Enum>(found - texts.begin());
}

template <class Read>
auto list_field(nb::handle object, const char* name, Read read) {
  std::vector<decltype(read(object))> items;
  for (const nb::handle item : object.attr(name)) items.push_back(read(item));
  return items;
}

template <class Row>
std::span<const Row> rows_in(const Bytes& bytes) {
  return {reinterpret_cast<const Row*>(bytes.data()), bytes.size() / sizeof(Row)};
}

replay::Kind read_kind(nb::handle from) {
  using Size = std::array<std::uint32_t, 3>;
  replay::Kind kind;
  kind.type = enum_field<OperationType>(from, "type", kOperationTypes);
  kind.name = field<std::string>(from, "name");
  kind.shape = {.grid = field<Size>(from, "grid"),
                .block = field<Size>(from, "block"),
                .registers = field<std::uint32_t>(from, "registers"),
                .shared_memory = field<std::uint32_t>(from, "shared_memory"),
                .local_memory = field<std::optional<std::uint32_t>>(from, "local_memory")};
  kind.direction = enum_field<Direction>(from, "direction", kDirections);
  kind.pageable = field<std::optional<bool>>(from, "pageable");
  kind.trigger = enum_field<Trigger>(from, "trigger", kTriggers);
  kind.fault = enum_field<Fault>(from, "fault", kFaults);
  if (!from.attr("collective").is_none())
    kind.collective = enum_field<CollectiveKind>(from, "collective", kCollectiveKinds);
  if (const nb::object group = from.attr("group"); !group.is_none()) {
    kind.group = {.communicator = field<std::uint64_t>(group, "id"),
                  .rank = field<std::uint32_t>(group, "rank"),
                  .ranks = field<std::uint32_t>(group, "ranks")};
  }
  kind.data_type = field<std::string>(from, "data_type");
  return kind;
}

Device read_device(nb::handle from) {
  return {.id = field<std::string>(from, "id"),
          .name = field<std::string>(from, "name"),
          .index = field<std::uint32_t>(from, "number"),
          .occupancy = {}};
}

replay::RangeLabel read_label(nb::handle from) {
  return {.name = field<std::string>(from, "name"),
          .kind = enum_field<ranges::Kind>(from, "kind", ranges::kKinds),
          .step_number = field<std::int64_t>(from, "step_number")};
}

replay::Operator read_operator(nb::handle from) {
  return {.name = field<std::string>(from, "name"), .module = field<std::string>(from, "module")};
}

// `from` is a `Trace` of foreign/recorder.py.
bool record(nb::handle from, const Bytes& operations, const Bytes& ranges,
            recording::Writer& writer) {
  const auto resource = field<nb::bytes>(from, "resource");
  const replay::Trace trace{.resource = {resource.c_str(), resource.size()},
                            .rank = field<std::optional<std::int64_t>>(from, "rank"),
                            .is_amd = field<bool>(from, "is_amd"),
                            .start = field<Nanos>(from, "start"),
                            .end = field<Nanos>(from, "end"),
                            .invalid_times = field<std::uint64_t>(from, "invalid_times"),
                            .devices = list_field(from, "devices", read_device),
                            .kinds = list_field(from, "kinds", read_kind),
                            .labels = list_field(from, "labels", read_label),
                            .operators = list_field(from, "operators", read_operator),
                            .operations = rows_in<replay::OperationRow>(operations),
                            .ranges = rows_in<replay::RangeRow>(ranges)};
  return replay::record(trace, field<std::uint32_t>(from, "spans_per_trace"),
                        field<std::uint64_t>(from, "seed"), writer);
}

}  // namespace

void define_replay(nb::module_& module) { module.def("replay", record); }

}  // namespace otel_gpu::python
