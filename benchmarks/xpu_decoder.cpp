// Prints how many records a second the Intel decoder alone turns into Events. xpu.py runs it.

#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "sources/xpu/decoder.h"

namespace otel_gpu::xpu {

// The decoder's devices need no counters here.
std::shared_ptr<counters::Hardware> make_hardware(const LevelZero& /*level_zero*/,
                                                  ze::Handle /*device*/) {
  return nullptr;
}

namespace {

constexpr std::size_t kNames = 200;
constexpr std::size_t kBatch = 8192;  // As many as wake the tracer thread.
constexpr std::size_t kPolls = 500;

class Counter final : public EventSink {
 public:
  Names& names() override { return names_; }
  Allocations& allocations() override { return allocations_; }
  void add(const Event& event, const Launch& launch) override {
    whole += launch.parent.known() && event.duration() == 1000 && event.shape.grid[0] == 8 ? 1 : 0;
  }
  void collective_pending(const Device* /*device*/, Nanos /*since*/) override {}
  void set_status(std::string_view /*feature*/, std::string_view /*status*/) override {}

  std::size_t whole = 0;

 private:
  Names names_;
  Allocations allocations_;
};

int run() {
  const LevelZero level_zero(dlopen("libze_loader.so.1", RTLD_LAZY));
  level_zero.init(ze::kGpu);
  ze::Handle gpu = level_zero.gpus(level_zero.drivers().at(0)).at(0);
  const Pti pti(Pti::open());
  Losses losses;
  Counter counter;
  Buffers buffers(pti);
  const auto decoder = std::make_unique<Decoder>(level_zero, pti, losses);
  std::vector<std::string> names(kNames, "at::native::xpu::VectorizedElementwiseKernel<4, Functor");
  for (std::size_t i = 0; i < kNames; ++i) names[i] += std::to_string(i) + "<float>>";

  const std::size_t size = pti.record_size(pti::Kind::kernel);
  std::uint64_t id = 0;
  Nanos spent = 0;
  for (std::size_t poll = 0; poll < kPolls; ++poll) {
    std::vector<Note> notes(kBatch);
    std::uint8_t* buffer = nullptr;
    std::size_t filled = Buffers::kBytes;
    const Launch launch{.parent = {.trace = {1, 1}, .span = 1}, .time = now()};
    const std::uint64_t time = pti.get_timestamp();
    for (Note& note : notes) {
      const std::string& name = names[++id % kNames];
      note = {.launch = launch, .number = id, .subject = &name, .device = gpu, .grid = {8, 1, 1}};
      if (filled + size > Buffers::kBytes) {
        buffers.complete(buffer = buffers.give_out());
        filled = 0;
      }
      pti::KernelRecord record{};
      record.kind = pti::Kind::kernel;
      record.name = name.c_str();
      record.id = id;
      record.times = {.append = time, .start = time + 1000, .end = time + 2000, .submit = time};
      std::memcpy(buffer + std::exchange(filled, filled + size), &record, sizeof(record));
    }

    spent -= read_clock(CLOCK_THREAD_CPUTIME_ID);
    decoder->begin_poll(now());
    for (const Note& note : notes) decoder->decode(note, counter);
    buffers.walk(buffers.take_new(),
                 [&](const Record& record) { decoder->decode(record, counter); });
    decoder->end_poll();
    spent += read_clock(CLOCK_THREAD_CPUTIME_ID);
  }
  std::printf("%f\n", static_cast<double>(id) / to_seconds(spent));
  return counter.whole == id ? 0 : 1;
}

}  // namespace
}  // namespace otel_gpu::xpu

int main() { return otel_gpu::xpu::run(); }  // NOLINT(bugprone-exception-escape)
