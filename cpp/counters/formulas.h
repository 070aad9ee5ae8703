#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "counters/hardware.h"

namespace otel_gpu::counters {

// For a vendor whose counters do not give the default set directly. Any other source is read as is.
class Formulas {
 public:
  struct Term {
    std::string input;
    double factor = 1;
  };
  using Sum = std::vector<Term>;
  // `sum`, divided by each of `divisors`.
  struct Formula {
    Sum sum;
    std::vector<Sum> divisors{};
  };

  // Of several for one name, the first that the device can sample is used.
  void define(const std::string& name, Formula formula) {
    defaults_.push_back({.name = name, .source = add(std::move(formula))});
  }

  void define_hit_rate(const std::string& hits, const std::string& misses) {
    const Sum lookups{{hits}, {misses}};
    define(kL2HitRate, {{{hits}}, {lookups}});
    defaults_.back().weight = add({lookups});
  }

  [[nodiscard]] const std::vector<Counter>& defaults() const { return defaults_; }

  [[nodiscard]] std::set<std::string> inputs(const Sources& sources) const {
    std::set<std::string> names;
    evaluate(sources, [&](const std::string& input) { return names.insert(input), 1.0; });
    return names;
  }

  template <class Read>
  std::vector<double> evaluate(const Sources& sources, Read read) const {
    const auto total = [&](const Sum& sum) {
      double value = 0;
      for (const Term& term : sum) value += term.factor * read(term.input);
      return value;
    };
    std::vector<double> values;
    for (const std::string& source : sources) {
      const auto found = formulas_.find(source);
      values.push_back(found == formulas_.end() ? read(source) : total(found->second.sum));
      if (found == formulas_.end()) continue;
      for (const Sum& divisor : found->second.divisors) values.back() /= total(divisor);
    }
    return values;
  }

 private:
  std::string add(Formula formula) {
    std::string source = "formula " + std::to_string(formulas_.size());
    formulas_.emplace(source, std::move(formula));
    return source;
  }

  std::map<std::string, Formula> formulas_;
  std::vector<Counter> defaults_;
};

}  // namespace otel_gpu::counters
