#include "python/span_reader.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "recording/attribute_sets.h"
#include "recording/span_fields.h"
#include "recording/trace_events.h"

namespace nb = nanobind;

namespace otel_gpu::python {
namespace {

using namespace recording::span_fields;
using recording::AttributeSets;
using recording::ProtoField;
using recording::ProtoReader;

using Places = nb::ndarray<const std::uint64_t, nb::shape<-1, 4>, nb::device::cpu>;
using Flags = nb::ndarray<const bool, nb::shape<-1>, nb::device::cpu>;

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kLongestError = 200;  // A status message may hold a whole stack trace.

std::uint64_t id_of(std::string_view bytes) {
  std::uint64_t id = 0;
  for (const char byte : bytes) id = id << 8U | static_cast<std::uint8_t>(byte);
  return id;
}

double scalar_of(std::string_view value) {
  double number = kAbsent;
  ProtoReader::each(value, [&](const ProtoField& field) {
    if (field.id == kDouble) number = std::bit_cast<double>(field.number);
    if (field.id == kInt || field.id == kBool)
      number = static_cast<double>(static_cast<std::int64_t>(field.number));
  });
  return number;
}

// An array, such as a kernel's grid, reads as its product.
double number_of(std::string_view value) {
  const std::string_view array = ProtoReader::find(value, kArray);
  if (array.empty()) return scalar_of(value);
  double product = 1;
  ProtoReader::each(array, kItems, [&](std::string_view item) { product *= scalar_of(item); });
  return product;
}

nb::object text_of(std::string_view bytes) {
  PyObject* text =
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (text == nullptr) throw nb::python_error();
  return nb::steal(text);
}

template <class Items>
nb::bytes bytes_of(const Items& items) {
  return nb::bytes(items.data(), items.size() * sizeof(typename Items::value_type));
}

// Turns spans into rows of eight-byte cells: those of `Cell`, then the attributes that are numbers,
// then those that are texts. A text is its index in `texts`, where zero is the empty one.
class SpanReader {
 public:
  SpanReader(std::vector<std::string> numbers, std::vector<std::string> texts)
      : keys_(std::move(numbers)), blank_(kCells) {
    blank_.resize(kCells + keys_.size(), std::bit_cast<std::uint64_t>(kAbsent));
    first_text_ = blank_.size();
    std::ranges::move(texts, std::back_inserter(keys_));
    blank_.resize(kCells + keys_.size());
    for (std::size_t i = 0; i < keys_.size(); ++i) cells_[keys_[i]] = kCells + i;
    intern("");
  }

  nb::bytes rows(const nb::bytes& request) {
    std::vector<std::uint64_t> rows;
    each_span({request.c_str(), request.size()},
              [&](std::string_view scope, std::string_view span) {
                std::uint64_t* row = &*rows.insert(rows.end(), blank_.begin(), blank_.end());
                row[kScopeCell] = intern(scope);
                ProtoReader::each(span, [&](const ProtoField& field) { fill(row, field); });
              });
    return bytes_of(rows);
  }

  [[nodiscard]] nb::list texts(std::size_t first) const {
    nb::list texts;
    for (; first < texts_.size(); ++first) texts.append(text_of(texts_[first]));
    return texts;
  }

 private:
  enum Cell : std::uint8_t {
    kIdCell,
    kParentCell,
    kStartCell,
    kEndCell,
    kNameCell,
    kScopeCell,
    kLinkCell,
    kKindCell,
    kFailedCell,
    kErrorCell,
    kCells
  };

  void fill(std::uint64_t* row, const ProtoField& field) {
    if (field.id == kSpanId) row[kIdCell] = id_of(field.bytes);
    if (field.id == kParentId) row[kParentCell] = id_of(field.bytes);
    if (field.id == kStart) row[kStartCell] = field.number;
    if (field.id == kEnd) row[kEndCell] = field.number;
    if (field.id == kName) row[kNameCell] = intern(field.bytes);
    if (field.id == kLinks && row[kLinkCell] == 0)
      row[kLinkCell] = id_of(ProtoReader::find(field.bytes, kSpanId));
    if (field.id == kKind) row[kKindCell] = field.number;
    if (field.id == kStatus) fill_status(row, field.bytes);
    if (field.id != kAttributes) return;
    const auto cell = cells_.find(ProtoReader::find(field.bytes, kKey));
    if (cell == cells_.end()) return;
    const std::string_view value = ProtoReader::find(field.bytes, kValue);
    row[cell->second] = cell->second < first_text_ ? std::bit_cast<std::uint64_t>(number_of(value))
                                                   : intern(ProtoReader::find(value, kString));
  }

  void fill_status(std::uint64_t* row, std::string_view status) {
    ProtoReader::each(status, [&](const ProtoField& field) {
      if (field.id == kStatusCode) row[kFailedCell] = field.number == kErrorCode ? 1 : 0;
      if (field.id == kStatusMessage)
        row[kErrorCell] = intern(field.bytes.substr(0, kLongestError));
    });
  }

  std::uint64_t intern(std::string_view text) {
    if (const auto found = indexes_.find(text); found != indexes_.end()) return found->second;
    const std::uint64_t index = texts_.size();
    return indexes_[texts_.emplace_back(text)] = index;
  }

  std::vector<std::string> keys_;
  std::vector<std::uint64_t> blank_;
  std::size_t first_text_ = 0;
  std::unordered_map<std::string_view, std::size_t> cells_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, std::uint64_t> indexes_;
};

// Returns the events, and how many of `places` they used.
std::pair<nb::object, std::size_t> trace_events(const nb::bytes& request, const Places& places,
                                                std::uint64_t process, std::uint64_t origin) {
  recording::TraceEvents events(process, origin);
  std::size_t used = 0;
  each_span({request.c_str(), request.size()}, [&](std::string_view, std::string_view span) {
    if (used == places.shape(0)) throw std::invalid_argument("it changed while it was read");
    events.add(span, {.thread = places(used, 0),
                      .launcher = places(used, 1),
                      .launched = places(used, 2),
                      .arrow = places(used, 3)});
    ++used;
  });
  return {text_of(events.text()), used};
}

// Returns an entry for each span that is `wanted`, the lines that are new, and how many of `wanted`
// the request used.
nb::tuple add_attributes(AttributeSets& sets, const nb::bytes& request, const Flags& wanted) {
  std::vector<AttributeSets::Entry> entries;
  std::size_t used = 0;
  each_span({request.c_str(), request.size()}, [&](std::string_view, std::string_view span) {
    if (used == wanted.shape(0)) throw std::invalid_argument("it changed while it was read");
    if (wanted(used++)) entries.push_back(sets.add(span));
  });
  return nb::make_tuple(bytes_of(entries), bytes_of(sets.take_lines()), used);
}

}  // namespace

void define_span_reader(nb::module_& module) {
  nb::class_<SpanReader>(module, "SpanReader")
      .def(nb::init<std::vector<std::string>, std::vector<std::string>>())
      .def("rows", &SpanReader::rows)
      .def("texts", &SpanReader::texts);
  nb::class_<AttributeSets>(module, "AttributeSets")
      .def(nb::init<std::size_t>())
      .def("add", add_attributes)
      .def("measurements", [](const AttributeSets& sets) { return bytes_of(sets.measurements()); });
  module.def("trace_events", trace_events);
}

}  // namespace otel_gpu::python
