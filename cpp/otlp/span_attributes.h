#pragma once

#include "aggregate/open_ranges.h"
#include "aggregate/work.h"
#include "otlp/common.h"

// What each kind of span says, beside its device.
namespace otel_gpu::otlp {

void add_work(Attributes& attributes, const WorkReport& work);
void add_range(Attributes& attributes, const RangeReport& range);
void add_operation(Attributes& attributes, const Operation& operation);
void add_roll_up(Attributes& attributes, const Group& group);

// The attributes that tell one label from another, which metrics carry too.
void add_kind(Attributes& attributes, const Label& label);

}  // namespace otel_gpu::otlp
