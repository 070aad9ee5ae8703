// NCCL's profiler plugin interface. The numbers are from src/include/plugin in
// github.com/NVIDIA/nccl: release 2.28.9, commit dbc86fd06e8b0c4517b95d8958a09ccacf9520c9.

#include "sources/nccl/abi.h"
#include "table.h"

#ifdef WITH_HEADERS
#include <sys/types.h>

// These stand for os.h and nccl_common.h, which need the nccl.h that only a build of NCCL makes.
#define NCCL_OS_H_
using ncclResult_t = int;
using ncclDebugLogger_t = void*;
using ncclPid_t = pid_t;
#include <plugin/nccl_profiler.h>
#endif

// We never read the last argument, and leave it untyped.
#define STATE_CALL(ours, theirs)                                 \
  IN_HEADERS(CHECK_CALL("the vendor's", theirs, "4(*, 4, *8)");) \
  CHECK_CALL("ours", ours, "4(*, 4, *)")

namespace otel_gpu::nccl {

static_assert(kSuccess == 0);  // It is ncclSuccess, in src/nccl.h.in.

VALUE(kGroup, ncclProfileGroup, 1);
VALUE(kColl, ncclProfileColl, 2);
VALUE(kP2p, ncclProfileP2p, 4);

STRUCT(PluginV4, ncclProfiler_v4_t) {
  SIZE(48);
  FIELD(name, name, 0, "*1");
  FIELD(init, init, 8, "*");
  FIELD(start_event, startEvent, 16, "*");
  FIELD(stop_event, stopEvent, 24, "*");
  FIELD(record_state, recordEventState, 32, "*");
  FIELD(finalize, finalize, 40, "*");
};
CALL(PluginV4::init, ncclProfiler_v4_t::init, "4(**, *4, *1, 8, 4, 4, 4, *)");
CALL(PluginV4::start_event, ncclProfiler_v4_t::startEvent, "4(*, **, *)");
CALL(PluginV4::stop_event, ncclProfiler_v4_t::stopEvent, "4(*)");
STATE_CALL(PluginV4::record_state, ncclProfiler_v4_t::recordEventState);
CALL(PluginV4::finalize, ncclProfiler_v4_t::finalize, "4(*)");

STRUCT(EventV4, ncclProfilerEventDescr_v4_t) {
  FIELD(type, type, 0, "1");
  FIELD(parent, parentObj, 8, "*");
  FIELD(rank, rank, 16, "4");
  FIELD(collective.sequence, coll.seqNumber, 24, "8");
  FIELD(collective.function, coll.func, 32, "*1");
  FIELD(collective.source, coll.sendBuff, 40, "*");
  FIELD(collective.destination, coll.recvBuff, 48, "*");
  FIELD(collective.count, coll.count, 56, "8");
  FIELD(collective.root, coll.root, 64, "4");
  FIELD(collective.data_type, coll.datatype, 72, "*1");
  FIELD(point_to_point.function, p2p.func, 24, "*1");
  FIELD(point_to_point.buffer, p2p.buff, 32, "*");
  FIELD(point_to_point.data_type, p2p.datatype, 40, "*1");
  FIELD(point_to_point.count, p2p.count, 48, "8");
};

// From 2.28.
#if !__has_include(<plugin/profiler/profiler_v5.h>)
#undef IN_HEADERS
#define IN_HEADERS(...)
#endif

VALUE(kGroupApi, ncclProfileGroupApi, 256);
VALUE(kCollApi, ncclProfileCollApi, 512);
VALUE(kP2pApi, ncclProfileP2pApi, 1024);
VALUE(kKernelLaunch, ncclProfileKernelLaunch, 2048);
VALUE(kGroupEnding, ncclProfilerGroupEndApiStart, 24);

STRUCT(PluginV5, ncclProfiler_v5_t) {
  SIZE(48);
  FIELD(name, name, 0, "*1");
  FIELD(init, init, 8, "*");
  FIELD(start_event, startEvent, 16, "*");
  FIELD(stop_event, stopEvent, 24, "*");
  FIELD(record_state, recordEventState, 32, "*");
  FIELD(finalize, finalize, 40, "*");
};
CALL(PluginV5::init, ncclProfiler_v5_t::init, "4(**, 8, *4, *1, 4, 4, 4, *)");
CALL(PluginV5::start_event, ncclProfiler_v5_t::startEvent, "4(*, **, *)");
CALL(PluginV5::stop_event, ncclProfiler_v5_t::stopEvent, "4(*)");
STATE_CALL(PluginV5::record_state, ncclProfiler_v5_t::recordEventState);
CALL(PluginV5::finalize, ncclProfiler_v5_t::finalize, "4(*)");

STRUCT(EventV5, ncclProfilerEventDescr_v5_t) {
  FIELD(type, type, 0, "8");
  FIELD(parent, parentObj, 8, "*");
  FIELD(rank, rank, 16, "4");
  FIELD(group.captured, groupApi.graphCaptured, 24, "1");
  FIELD(group.depth, groupApi.groupDepth, 28, "4");
  FIELD(collective.function, collApi.func, 24, "*1");
  FIELD(collective.count, collApi.count, 32, "8");
  FIELD(collective.data_type, collApi.datatype, 40, "*1");
  FIELD(collective.root, collApi.root, 48, "4");
  FIELD(collective.stream, collApi.stream, 56, "*");
  FIELD(point_to_point.function, p2pApi.func, 24, "*1");
  FIELD(point_to_point.count, p2pApi.count, 32, "8");
  FIELD(point_to_point.data_type, p2pApi.datatype, 40, "*1");
  FIELD(point_to_point.stream, p2pApi.stream, 48, "*");
};

}  // namespace otel_gpu::nccl
