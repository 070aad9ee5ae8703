#include "sources/vendors.h"

#include <array>

#include "sources/cuda/attach.h"
#include "sources/cuda/counters/hardware.h"
#include "sources/mpi/attach.h"
#include "sources/rocm/attach.h"
#include "sources/rocm/counters/hardware.h"
#include "sources/xpu/attach.h"
#include "sources/xpu/counters/hardware.h"

namespace otel_gpu::vendors {
namespace {

constexpr std::array kVendors{
    Vendor{.name = "CUDA",
           .prepare =
               [](const Hints& hints) {
                 cuda::prepare(hints.paths);
                 return true;
               },
           .prepare_without_python = cuda::prepare_without_python,
           .seen = cuda::seen,
           .held_library = cuda::cupti_path,
           .open_devices = [](const Hints& hints) { return cuda::open_devices(hints.paths); }},
    Vendor{
        .name = "ROCm",
        .prepare =
            [](const Hints&) {
              rocm::prepare();
              return true;
            },
        .seen = rocm::seen,
        .open_devices = [](const Hints& hints) { return rocm::open_devices(hints.paths.at(0)); }},
    Vendor{.name = "Intel",
           .prepare = [](const Hints&) { return xpu::prepare(); },
           .seen = xpu::seen,
           .open_devices = [](const Hints&) { return xpu::open_devices(); }},
    Vendor{.name = "MPI",
           .prepare =
               [](const Hints& hints) {
                 mpi::attach(hints.job, hints.unused);
                 return true;
               },
           .prepare_without_python = mpi::prepare_without_python},
};

}  // namespace

std::span<const Vendor> all() { return kVendors; }

void prepare_without_python() {
  for (const Vendor& vendor : kVendors) vendor.prepare_without_python();
}

}  // namespace otel_gpu::vendors
