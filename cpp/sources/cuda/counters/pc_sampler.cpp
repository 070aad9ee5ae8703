#include "sources/cuda/counters/pc_sampler.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/thread.h"
#include "capture/tracer.h"
#include "counters/driver_guard.h"
#include "model/options.h"
#include "sources/cuda/counters/claim.h"
#include "sources/cuda/counters/pc_session.h"

namespace otel_gpu::cuda {
namespace {

using namespace counters;

constexpr auto kReadPeriod = std::chrono::milliseconds(100);
constexpr auto kReadTimeout = std::chrono::seconds(2);
constexpr std::size_t kMaxUnread = 1 << 16;

// Both need the same hardware, and they cannot take turns, as PC sampling never lets go of it.
bool yields_to_counters() { return !options().counters.empty(); }

// What has been read of one device's contexts.
struct Unread {
  std::vector<StallSamples> samples;
  std::uint64_t lost = 0;
  std::exception_ptr failure;
};

// Sessions cannot be stopped, so a thread empties them for good, whether capture is on or not.
class Sessions {
 public:
  explicit Sessions(const Cupti& cupti) : api_(cupti) { instance = this; }

  void note(CUpti_CallbackId id, const CUpti_ResourceData& data) {
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
      const auto* module = static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
      if (module != nullptr) cubins_.keep_if_it_has_lines(api_, *module);
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
      open(data.context);
    } else {
      close(data.context);
    }
  }

  void read_all() {
    const DriverGuard guard;
    if (DriverGuard::exiting()) return;
    const std::scoped_lock reading(reading_);
    // The last samples of a run are read when capture is off already.
    const bool capturing = Tracer::instance().capturing();
    const bool ending = std::exchange(was_capturing_, capturing) && !Tracer::instance().started();
    std::unique_lock lock(mutex_);
    const auto sessions = open_;
    lock.unlock();
    for (const auto& [context, open] : sessions) read(context, open, capturing || ending);
  }

  // Nothing if no context of that device was created under our eyes.
  std::optional<Unread> take(std::uint32_t device) {
    const std::scoped_lock lock(mutex_);
    const auto found = unread_.find(device);
    if (found == unread_.end()) return std::nullopt;
    return std::exchange(found->second, Unread{.samples = {}, .failure = found->second.failure});
  }

  static inline std::atomic<Sessions*> instance{nullptr};

 private:
  struct Open {
    std::uint32_t device;
    std::shared_ptr<Claim> claim;
    PcSession* session;  // Never freed: CUPTI writes to it while it destroys the context.
  };

  bool samples(std::uint32_t device) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(open_,
                               [&](const auto& open) { return open.second.device == device; });
  }

  void open(CUcontext context) {
    std::uint32_t device = 0;
    api_.check(api_.cupti().get_device_id(context, &device));
    if (samples(device)) return;  // One context at a time can have the hardware.
    try {
      auto claim = std::make_shared<Claim>(api_, device);
      // Enabling succeeds on a busy device too, and then the program crashes.
      std::vector<std::uint8_t> unused;
      api_.check(api_.get_availability(device, unused));
      auto* session = new PcSession(api_, context);
      DriverGuard::precede_vendors_exit();
      std::call_once(started_, [&] { start_thread("otel-gpu-stalls", [this] { run(); }); });
      const std::scoped_lock lock(mutex_);
      open_[context] = {device, std::move(claim), session};
      unread_[device].failure = nullptr;
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      unread_[device].failure = std::current_exception();
    }
  }

  void close(CUcontext context) {
    const std::unique_lock wait_for_read(reading_, std::chrono::system_clock::now() + kReadTimeout);
    const std::scoped_lock lock(mutex_);
    open_.erase(context);
  }

  [[noreturn]] void run() {
    for (;; std::this_thread::sleep_for(kReadPeriod)) read_all();
  }

  void read(CUcontext context, const Open& open, bool keep) {
    try {
      std::vector<StallSamples> samples;
      const std::uint64_t lost = open.session->read(cubins_, samples);
      if (!keep) return;
      const std::scoped_lock lock(mutex_);
      Unread& unread = unread_[open.device];
      unread.lost += lost + append_up_to(kMaxUnread, samples, unread.samples);
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex_);
      unread_[open.device].failure = std::current_exception();
      open_.erase(context);
    }
  }

  SamplingApi api_;
  Cubins cubins_;
  std::once_flag started_;
  std::timed_mutex reading_;
  // At the last reading. A short run may end before the first.
  bool was_capturing_ = Tracer::instance().capturing();
  std::mutex mutex_;  // Never held across a call to CUPTI.
  std::map<CUcontext, Open> open_;
  std::map<std::uint32_t, Unread> unread_;
};

class PcSampler final : public StallSampler {
 public:
  explicit PcSampler(std::uint32_t device) : device_(device) {}

  [[nodiscard]] bool has_windows() const override { return false; }
  void start() override {}
  void stop() override {
    if (Sessions* sessions = Sessions::instance) sessions->read_all();
  }
  void release() noexcept override {}

  std::uint64_t read(std::vector<StallSamples>& samples) override {
    Sessions* sessions = Sessions::instance;
    std::optional<Unread> unread = sessions != nullptr ? sessions->take(device_) : std::nullopt;
    if (!unread) throw SetupError("CUDA started first", "call instrument() before using a GPU");
    if (unread->failure) std::rethrow_exception(unread->failure);
    samples = std::move(unread->samples);
    return unread->lost;
  }

 private:
  std::uint32_t device_;
};

}  // namespace

bool stalls_want(CUpti_CallbackId id) {
  return (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ||
          id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING ||
          id == CUPTI_CBID_RESOURCE_MODULE_LOADED) &&
         options().stalls && !yields_to_counters();
}

void note_for_stalls(const Cupti& cupti, CUpti_CallbackId id,
                     const CUpti_ResourceData& data) noexcept try {
  static auto* sessions = new Sessions(cupti);
  sessions->note(id, data);
} catch (const std::exception&) {
  return;  // A module goes without lines, or a context without samples.
}

std::unique_ptr<StallSampler> make_pc_sampler(std::uint32_t device) {
  if (yields_to_counters()) {
    throw SetupError("an NVIDIA GPU samples either counters or stalls",
                     "for stalls, unset OTEL_GPU_COUNTERS in another run or rank");
  }
  return std::make_unique<PcSampler>(device);
}

}  // namespace otel_gpu::cuda
