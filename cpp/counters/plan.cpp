#include "counters/plan.h"

#include <algorithm>
#include <array>
#include <utility>

#include "counters/spelling.h"

namespace otel_gpu::counters {
namespace {

struct Meaning {
  const char* name;
  const char* unit;
  const char* description;
};
constexpr auto kDefaults = std::to_array<Meaning>({
    {kSmActivity, "1", "Share of time that a multiprocessor had work, averaged over all of them"},
    {kOccupancy, "1", "Resident warps, as a share of the most that the device holds"},
    {kTensorActivity, "1", "Share of time that the tensor or matrix units were busy"},
    {kIssueActivity, "1", "Instructions issued, as a share of the peak rate"},
    {kDramBandwidth, "By/s", "Bytes read from and written to device memory"},
    {kDramUtilization, "1", "That bandwidth, as a share of the peak"},
    {kL2HitRate, "1", "Share of L2 lookups that hit"},
});

std::size_t place(Sources& sources, const std::string& source) {
  if (std::ranges::count(sources, source) == 0) sources.push_back(source);
  return static_cast<std::size_t>(std::ranges::find(sources, source) - sources.begin());
}

Pass with(Pass pass, const Counter& counter) {
  Column column{.counter = counter,
                .attribute = std::string(kCounterAttributePrefix) + counter.name,
                .value = place(pass.sources, counter.source),
                .weight = {}};
  if (!counter.weight.empty()) column.weight = place(pass.sources, counter.weight);
  pass.columns.push_back(std::move(column));
  return pass;
}

// Into the first pass that has room. False if no pass can hold it, not even one of its own.
bool schedule(std::vector<Pass>& passes, const Counter& counter, CounterSampler& sampler) {
  const auto is_there = [&](const Column& column) { return column.counter.name == counter.name; };
  for (const Pass& pass : passes) {
    if (std::ranges::any_of(pass.columns, is_there)) return true;
  }
  passes.emplace_back();
  const auto room = std::ranges::find_if(
      passes, [&](const Pass& pass) { return sampler.fit_one_pass(with(pass, counter).sources); });
  const bool found = room != passes.end();
  if (found) *room = with(*room, counter);
  if (passes.back().columns.empty()) passes.pop_back();
  return found;
}

// The vendor's counter whose name this is, or starts with before a dot.
std::optional<Counter> look_up(const std::string& name, const std::vector<Offer>& offers,
                               CounterSampler& sampler) {
  for (const Offer& offer : offers) {
    if ((name + '.').starts_with(lower_case(offer.name) + '.'))
      return sampler.define(offer, name.substr(offer.name.size()));
  }
  return std::nullopt;
}

SetupError unknown(const std::string& name, const std::vector<Offer>& offers) {
  std::vector<std::string> known{"default"};
  for (const Offer& offer : offers) known.push_back(offer.name);
  std::string line = "the nearest are ";
  for (const std::string& near : nearest(name, known)) line += near + ", ";
  return {"there is no counter " + name, line + "and `otel-gpu counters` lists them all"};
}

}  // namespace

Plan make_plan(const std::vector<std::string>& names, CounterSampler& sampler) {
  Plan plan;
  for (const std::string& name : names) {
    bool scheduled = false;
    for (const Counter& counter : sampler.defaults()) {
      if (name == "default" || name == counter.name)
        scheduled = schedule(plan.passes, counter, sampler) || scheduled;
    }
    if (scheduled) continue;
    if (const auto counter = look_up(name, sampler.offers(), sampler); !counter) {
      plan.problems.push_back(unknown(name, list_offers(sampler)));
    } else if (!schedule(plan.passes, *counter, sampler)) {
      plan.problems.emplace_back(
          name + " cannot be sampled in one pass, and kernels are never replayed",
          "choose the counters that it is made of");
    }
  }
  return plan;
}

std::vector<Offer> list_offers(CounterSampler& sampler) {
  std::vector<Offer> offers;
  for (const Meaning& meaning : kDefaults) {
    if (std::ranges::any_of(sampler.defaults(), [&](const Counter& counter) {
          return counter.name == meaning.name && sampler.fit_one_pass(with({}, counter).sources);
        })) {
      offers.push_back({meaning.name, meaning.unit, meaning.description});
    }
  }
  std::ranges::move(sampler.offers(), std::back_inserter(offers));
  return offers;
}

}  // namespace otel_gpu::counters
