#include "base/libraries_at_work.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/descriptors.h"
#include "base/imports.h"
#include "base/thread.h"

namespace otel_gpu {
namespace {

int create_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                  void* argument) {
  const SignalsBlocked blocked;
  return pthread_create(thread, attributes, body, argument);
}

template <Opener kOpener, auto kOpen, class... Arguments>
int open_and_keep(Arguments... arguments) {
  const int descriptor = kOpen(arguments...);
  return kOpener == Opener::any_thread || at_work_for_us() ? descriptors::keep(descriptor)
                                                           : descriptor;
}

template <Opener kOpener>
Replacements keeping() {
  return {{"socket", with_signature(open_and_keep<kOpener, socket, int, int, int>)},
          {"epoll_create1", with_signature(open_and_keep<kOpener, epoll_create1, int>)},
          {"eventfd", with_signature(open_and_keep<kOpener, eventfd, unsigned, int>)},
          {"close", with_signature(descriptors::close)}};
}

}  // namespace

void block_signals_in_threads_of(void* library) {
  redirect_calls_from(library, {{"pthread_create", with_signature(create_thread)}});
}

void keep_descriptors_of(void* library, Opener opener) {
  redirect_calls_from(library, opener == Opener::any_thread
                                   ? keeping<Opener::any_thread>()
                                   : keeping<Opener::thread_at_work_for_us>());
}

bool& at_work_for_us() noexcept {
  thread_local bool at_work = false;
  return at_work;
}

}  // namespace otel_gpu
