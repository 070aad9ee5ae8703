// NVTX's side of a tool: each library that uses NVTX loads us through NVTX_INJECTION64_PATH, and
// hands over its table of functions.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <array>
#include <locale>
#include <string>

#include "base/api.h"
#include "base/numbered.h"
#include "base/text.h"
#include "capture/attach.h"
#include "capture/ranges.h"
#include "model/event.h"
#include "model/options.h"
#include "sources/nvtx/xla.h"

namespace otel_gpu::nvtx {
namespace {

// These put a range around every call, unasked.
constexpr auto kUnasked = std::to_array<std::string_view>({"NCCL", "CCCL", "cuFile", "NVSHMEM"});
constexpr std::string_view kXla = "TSL";

// What a domain's or a registered string's handle points to.
struct Text {
  std::string text;
  bool unasked = false;
  bool xla = false;
  SiteId site = 0;
};

const Text* intern(std::string_view text, SiteId site = 0) {
  // All are permanent, since the program holds their addresses.
  using Texts = Numbered<Text, 1 << 18, 1 << 18>;
  static const Text* const one_too_many = new Text{.text = std::string(kOther)};
  const auto kept = Texts::find(Texts::intern({text}, [&] {
    return Text{.text = exportable(text, 256),
                .unasked = std::ranges::count(kUnasked, text) != 0,
                .xla = text == kXla,
                .site = site};
  }));
  return kept ? kept.get() : one_too_many;
}

template <class Handle>
const Text* behind(Handle* handle) {
  return reinterpret_cast<const Text*>(handle);
}

template <class Handle>
Handle handle_of(const Text* text) {
  return reinterpret_cast<Handle>(const_cast<Text*>(text));
}

// A name in any of NVTX's forms.
class Message {
 public:
  explicit Message(const char* text) { read(text); }
  explicit Message(const wchar_t* text) { read(text); }
  explicit Message(const nvtxEventAttributes_t* event) {
    if (event == nullptr) return;
    if (event->messageType == NVTX_MESSAGE_TYPE_ASCII) read(event->message.ascii);
    if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) read(event->message.unicode);
    if (event->messageType != NVTX_MESSAGE_TYPE_REGISTERED) return;
    registered_ = behind(event->message.registered);
    if (registered_ != nullptr) text_ = registered_->text;
  }

  [[nodiscard]] std::string_view text() const { return text_.empty() ? "range" : text_; }
  [[nodiscard]] SiteId xla_site() const {
    return registered_ != nullptr ? registered_->site : xla::site_in(text_);
  }

 private:
  void read(const char* text) {
    if (text != nullptr) text_ = text;
  }

  void read(const wchar_t* text) {
    if (text == nullptr) return;
    const auto* wide = reinterpret_cast<const char32_t*>(text);
    std::mbstate_t state{};
    char8_t* end = nullptr;
    std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic())
        .out(state, wide, wide + std::wcslen(text), wide, utf8_.begin(), utf8_.end(), end);
    text_ = {reinterpret_cast<const char*>(utf8_.data()),
             static_cast<std::size_t>(end - utf8_.data())};
  }

  std::string_view text_;
  const Text* registered_ = nullptr;
  std::array<char8_t, 128> utf8_;
};

const char* name_of(const Text* domain) {
  return domain != nullptr ? domain->text.c_str() : nullptr;
}

// The program gets the answers that it would get with no tool, wherever NVTX allows that.
template <class Name>
int push(nvtxDomainHandle_t handle, Name name) {
  const Text* domain = behind(handle);
  if (domain != nullptr && domain->xla) {
    xla::enter(Message(name).xla_site());
  } else if (domain == nullptr || !domain->unasked) {
    ranges::push(name_of(domain), Message(name).text());
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

int pop(nvtxDomainHandle_t handle) {
  const Text* domain = behind(handle);
  if (domain != nullptr && domain->xla) {
    xla::leave();
  } else if (domain == nullptr || !domain->unasked) {
    ranges::pop(name_of(domain));
  }
  return NVTX_NO_PUSH_POP_TRACKING;
}

template <class Name>
nvtxRangeId_t start(nvtxDomainHandle_t handle, Name name) {
  const Text* domain = behind(handle);
  if (domain != nullptr && (domain->unasked || domain->xla)) return 0;
  return ranges::start(name_of(domain), Message(name).text());
}

void end(nvtxDomainHandle_t /*handle*/, nvtxRangeId_t id) { ranges::end(static_cast<RangeId>(id)); }

template <class Name>
nvtxStringHandle_t register_string(nvtxDomainHandle_t handle, Name name) {
  const Message message(name);
  const bool xla = handle != nullptr && behind(handle)->xla;
  return handle_of<nvtxStringHandle_t>(intern(message.text(), xla ? message.xla_site() : 0));
}

template <class Name>
nvtxDomainHandle_t create_domain(Name name) {
  const Text* domain = intern(Message(name).text());
  // With no domain XLA builds no names, and keeps its annotations for its own profiler.
  return handle_of<nvtxDomainHandle_t>(domain->xla && !options().operations ? nullptr : domain);
}

template <auto Function, class... Arguments>
auto in_default_domain(Arguments... arguments) {
  return Function(nullptr, arguments...);
}

class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  // `Api` checks the function against NVTX's header.
  template <class Api>
  void set(unsigned id, Api* function) {
    if (id < size_ && slots_[id] != nullptr)
      *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

void install(const NvtxExportTableCallbacks& callbacks) {
  using Event = const nvtxEventAttributes_t*;
  Table core(callbacks, NVTX_CB_MODULE_CORE);
  core.set<decltype(nvtxRangePushA)>(NVTX_CBID_CORE_RangePushA,
                                     in_default_domain<push<const char*>>);
  core.set<decltype(nvtxRangePushW)>(NVTX_CBID_CORE_RangePushW,
                                     in_default_domain<push<const wchar_t*>>);
  core.set<decltype(nvtxRangePushEx)>(NVTX_CBID_CORE_RangePushEx, in_default_domain<push<Event>>);
  core.set<decltype(nvtxRangePop)>(NVTX_CBID_CORE_RangePop, in_default_domain<pop>);
  core.set<decltype(nvtxRangeStartA)>(NVTX_CBID_CORE_RangeStartA,
                                      in_default_domain<start<const char*>>);
  core.set<decltype(nvtxRangeStartW)>(NVTX_CBID_CORE_RangeStartW,
                                      in_default_domain<start<const wchar_t*>>);
  core.set<decltype(nvtxRangeStartEx)>(NVTX_CBID_CORE_RangeStartEx,
                                       in_default_domain<start<Event>>);
  core.set<decltype(nvtxRangeEnd)>(NVTX_CBID_CORE_RangeEnd, in_default_domain<end>);

  Table domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.set<decltype(nvtxDomainCreateA)>(NVTX_CBID_CORE2_DomainCreateA, create_domain);
  domains.set<decltype(nvtxDomainCreateW)>(NVTX_CBID_CORE2_DomainCreateW, create_domain);
  domains.set<decltype(nvtxDomainRegisterStringA)>(NVTX_CBID_CORE2_DomainRegisterStringA,
                                                   register_string);
  domains.set<decltype(nvtxDomainRegisterStringW)>(NVTX_CBID_CORE2_DomainRegisterStringW,
                                                   register_string);
  domains.set<decltype(nvtxDomainRangePushEx)>(NVTX_CBID_CORE2_DomainRangePushEx, push);
  domains.set<decltype(nvtxDomainRangePop)>(NVTX_CBID_CORE2_DomainRangePop, pop);
  domains.set<decltype(nvtxDomainRangeStartEx)>(NVTX_CBID_CORE2_DomainRangeStartEx, start);
  domains.set<decltype(nvtxDomainRangeEnd)>(NVTX_CBID_CORE2_DomainRangeEnd, end);
}

}  // namespace
}  // namespace otel_gpu::nvtx

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" OTEL_GPU_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  otel_gpu::ensure_started();  // A range before CUDA starts needs its parent too.
  otel_gpu::nvtx::install(*callbacks);
  return 1;
}
