#include "recording/settled_sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "aggregate/histograms.h"
#include "model/event.h"
#include "model/schema.h"
#include "recording/requests.h"
#include "recording/span_fields.h"

namespace otel_gpu::recording {
namespace {

using number_point::kStart;
using number_point::kTime;

// The other fields of ExponentialHistogramDataPoint, and those of its buckets.
constexpr unsigned kHistogramAttributes = 1, kCount = 4, kTotal = 5, kScale = 6, kZeros = 7,
                   kPositive = 8, kMin = 12, kMax = 13, kOffset = 1, kBucketCounts = 2;
constexpr unsigned kTemporality = 2, kCumulative = 2, kMonotonic = 3;
constexpr std::size_t kBytesOfFigures = 64;

std::string without_name(const std::string& attribute) {
  using namespace span_fields;
  constexpr std::array kNames{attribute::kKernelName, attribute::kKernelCategory,
                              attribute::kSpanName, attribute::kSpanRoot};
  const std::string_view key = ProtoReader::find(attribute, kKey);
  if (std::ranges::find(kNames, key) == kNames.end()) return attribute;
  std::string other;
  otlp::ProtoWriter out(other);
  out.bytes(kKey, key);
  out.nested(kValue, [&] { out.bytes(kString, kOther); });
  return other;
}

std::int64_t from_zigzag(std::uint64_t number) {
  return static_cast<std::int64_t>((number & 1U) != 0 ? ~(number >> 1U) : number >> 1U);
}

}  // namespace

double number_point::value_of(std::string_view point) {
  double value = 0;
  ProtoReader::each(point, [&](const ProtoField& field) {
    if (field.id == kAsDouble) value = std::bit_cast<double>(field.number);
    if (field.id == kAsInt) value = static_cast<double>(std::bit_cast<std::int64_t>(field.number));
  });
  return value;
}

void SettledSums::add(std::string_view point) {
  const bool is_number = kind_ == Kind::number;
  Attributes attributes;
  Sum sum;
  if (is_number) sum.total = number_point::value_of(point);
  ProtoReader::each(point, [&](const ProtoField& field) {
    if (field.id == (is_number ? number_point::kAttributes : kHistogramAttributes))
      attributes.emplace_back(field.bytes);
    if (field.id == kStart) sum.start = field.number;
    if (field.id == kTime) sum.time = field.number;
    if (is_number) return;
    if (field.id == kCount) sum.count = field.number;
    if (field.id == kZeros) sum.zeros = field.number;
    if (field.id == kTotal) sum.total = std::bit_cast<double>(field.number);
    if (field.id == kMin) sum.min = std::bit_cast<double>(field.number);
    if (field.id == kMax) sum.max = std::bit_cast<double>(field.number);
    if (field.id != kPositive) return;
    ProtoReader::each(field.bytes, [&](const ProtoField& part) {
      if (part.id == kOffset) sum.first_bucket = from_zigzag(part.number);
      if (part.id == kBucketCounts) sum.buckets = ProtoReader::packed_varints(part.bytes);
    });
  });
  add(attributes, sum);
}

void SettledSums::add(const Attributes& attributes, const Sum& sum) {
  const auto [place, is_new] = sums_.try_emplace(attributes, sum);
  if (is_new) {
    bytes_ += kBytesOfFigures;
    for (const std::string& attribute : attributes) bytes_ += attribute.size();
  } else {
    bytes_ -= place->second.buckets.size();
    place->second.add(sum);
  }
  bytes_ += place->second.buckets.size();
}

void SettledSums::Sum::add(const Sum& other) {
  start = std::min(start, other.start);
  time = std::max(time, other.time);
  total += other.total;
  count += other.count;
  zeros += other.zeros;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  if (other.buckets.empty()) return;
  if (buckets.empty()) first_bucket = other.first_bucket;
  if (other.first_bucket < first_bucket) {
    buckets.insert(buckets.begin(), static_cast<std::size_t>(first_bucket - other.first_bucket), 0);
    first_bucket = other.first_bucket;
  }
  const auto shift = static_cast<std::size_t>(other.first_bucket - first_bucket);
  buckets.resize(std::max(buckets.size(), shift + other.buckets.size()));
  for (std::size_t i = 0; i < other.buckets.size(); ++i) buckets[shift + i] += other.buckets[i];
}

void SettledSums::forget_names_of_smaller_half() {
  std::vector<std::pair<Attributes, Sum>> all(std::move_iterator(sums_.begin()),
                                              std::move_iterator(sums_.end()));
  sums_.clear();
  bytes_ = 0;
  std::ranges::sort(all, {}, [](const auto& each) { return each.second.total; });
  for (std::size_t i = 0; i < all.size(); ++i) {
    auto& [attributes, sum] = all[i];
    if (i < all.size() / 2) std::ranges::transform(attributes, attributes.begin(), without_name);
    add(attributes, sum);
  }
}

void SettledSums::write(otlp::ProtoWriter& out) const {
  const bool is_number = kind_ == Kind::number;
  const auto write_point = [&](const Attributes& attributes, const Sum& sum) {
    for (const std::string& attribute : attributes)
      out.bytes(is_number ? number_point::kAttributes : kHistogramAttributes, attribute);
    out.fixed64(kStart, sum.start);
    out.fixed64(kTime, sum.time);
    if (is_number) return out.fixed64(number_point::kAsDouble, sum.total);
    out.fixed64(kCount, sum.count);
    out.fixed64(kTotal, sum.total);
    out.sint(kScale, ExponentialHistogram::kScale);
    out.fixed64(kZeros, sum.zeros);
    out.fixed64(kMin, sum.min);
    out.fixed64(kMax, sum.max);
    out.nested(kPositive, [&] {
      out.sint(kOffset, sum.first_bucket);
      out.nested(kBucketCounts, [&] {
        for (const std::uint64_t count : sum.buckets) out.raw_varint(count);
      });
    });
  };
  out.nested(is_number ? MetricView::kSum : MetricView::kExponential, [&] {
    for (const auto& each : sums_)
      out.nested(MetricView::kPoint, [&] { write_point(each.first, each.second); });
    out.varint(kTemporality, kCumulative);
    if (is_number) out.varint(kMonotonic, 1);
  });
}

}  // namespace otel_gpu::recording
