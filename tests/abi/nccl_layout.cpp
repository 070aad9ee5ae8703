// Holds our declarations to NCCL's own, where a checkout is given: -DNCCL_SOURCE=/path/to/nccl.

#include <sys/types.h>

#include <cstddef>

#include "sources/nccl/abi.h"

#if __has_include("plugin/nccl_profiler.h")
using ncclResult_t = int;
using ncclDebugLogger_t = void*;
using ncclPid_t = pid_t;
#include "plugin/nccl_profiler.h"

using namespace otel_gpu::nccl;

#define SAME_PLACE(Ours, ours, Theirs, theirs)                     \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs)); \
  static_assert(sizeof(Ours::ours) == sizeof(Theirs::theirs))

SAME_PLACE(EventV4, type, ncclProfilerEventDescr_v4_t, type);
SAME_PLACE(EventV4, parent, ncclProfilerEventDescr_v4_t, parentObj);
SAME_PLACE(EventV4, collective.sequence, ncclProfilerEventDescr_v4_t, coll.seqNumber);
SAME_PLACE(EventV4, collective.function, ncclProfilerEventDescr_v4_t, coll.func);
SAME_PLACE(EventV4, collective.count, ncclProfilerEventDescr_v4_t, coll.count);
SAME_PLACE(EventV4, collective.data_type, ncclProfilerEventDescr_v4_t, coll.datatype);
SAME_PLACE(EventV4, point_to_point.function, ncclProfilerEventDescr_v4_t, p2p.func);
SAME_PLACE(EventV4, point_to_point.count, ncclProfilerEventDescr_v4_t, p2p.count);
SAME_PLACE(EventV4, point_to_point.data_type, ncclProfilerEventDescr_v4_t, p2p.datatype);
SAME_PLACE(EventV5, type, ncclProfilerEventDescr_v5_t, type);
SAME_PLACE(EventV5, parent, ncclProfilerEventDescr_v5_t, parentObj);
SAME_PLACE(EventV5, group.captured, ncclProfilerEventDescr_v5_t, groupApi.graphCaptured);
SAME_PLACE(EventV5, group.depth, ncclProfilerEventDescr_v5_t, groupApi.groupDepth);
SAME_PLACE(EventV5, collective.function, ncclProfilerEventDescr_v5_t, collApi.func);
SAME_PLACE(EventV5, collective.count, ncclProfilerEventDescr_v5_t, collApi.count);
SAME_PLACE(EventV5, collective.data_type, ncclProfilerEventDescr_v5_t, collApi.datatype);
SAME_PLACE(EventV5, collective.stream, ncclProfilerEventDescr_v5_t, collApi.stream);
SAME_PLACE(EventV5, point_to_point.function, ncclProfilerEventDescr_v5_t, p2pApi.func);
SAME_PLACE(EventV5, point_to_point.count, ncclProfilerEventDescr_v5_t, p2pApi.count);
SAME_PLACE(EventV5, point_to_point.data_type, ncclProfilerEventDescr_v5_t, p2pApi.datatype);
SAME_PLACE(EventV5, point_to_point.stream, ncclProfilerEventDescr_v5_t, p2pApi.stream);
SAME_PLACE(PluginV4, init, ncclProfiler_v4_t, init);
SAME_PLACE(PluginV4, start_event, ncclProfiler_v4_t, startEvent);
SAME_PLACE(PluginV4, stop_event, ncclProfiler_v4_t, stopEvent);
SAME_PLACE(PluginV4, finalize, ncclProfiler_v4_t, finalize);
SAME_PLACE(PluginV5, init, ncclProfiler_v5_t, init);
SAME_PLACE(PluginV5, start_event, ncclProfiler_v5_t, startEvent);
SAME_PLACE(PluginV5, stop_event, ncclProfiler_v5_t, stopEvent);
SAME_PLACE(PluginV5, record_state, ncclProfiler_v5_t, recordEventState);
SAME_PLACE(PluginV5, finalize, ncclProfiler_v5_t, finalize);

static_assert(kGroup == ncclProfileGroup);
static_assert(kColl == ncclProfileColl);
static_assert(kP2p == ncclProfileP2p);
static_assert(kGroupApi == ncclProfileGroupApi);
static_assert(kCollApi == ncclProfileCollApi);
static_assert(kP2pApi == ncclProfileP2pApi);
static_assert(kKernelLaunch == ncclProfileKernelLaunch);
static_assert(kGroupEnding == ncclProfilerGroupEndApiStart);
#endif
