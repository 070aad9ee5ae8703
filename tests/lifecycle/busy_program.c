// Native code on the fake CUDA that a signal must stop. It is a program, and a library for Python.

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define CONCURRENT_KERNEL 10

struct Operation {  // The start of FakeOperation.
  const char* name;
  unsigned long start, end, bytes, node;
  unsigned kind, rest[7];
};

int cuInit(unsigned flags);
bool fake_is_recording(unsigned kind);
void fake_launch(const struct Operation* operations, size_t count);

static bool traced;
static pthread_barrier_t started;
static struct sigaction previous;

static void launch(const char* name, unsigned long duration) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  const unsigned long now = time.tv_sec * 1000000000UL + time.tv_nsec;
  fake_launch(&(struct Operation){name, now, now + duration, .kind = CONCURRENT_KERNEL}, 1);
}

// Capture goes off once the delivery has begun, which a thread can see only if it runs on.
static void end_if_delivering(void) {
  if (!traced || fake_is_recording(CONCURRENT_KERNEL)) return;
  puts("ran on");
  fflush(stdout);
  _exit(0);
}

// Mostly in the driver or in malloc, with their locks held.
static void* work(void* allocates) {
  pthread_barrier_wait(&started);
  for (;; end_if_delivering()) {
    void* volatile memory = allocates ? malloc(50000) : NULL;
    free(memory);
  }
}

void start_workers(void) {
  traced = fake_is_recording(CONCURRENT_KERNEL);
  pthread_t thread;
  pthread_barrier_init(&started, NULL, 3);
  pthread_create(&thread, NULL, work, NULL);
  pthread_create(&thread, NULL, work, &started);
  pthread_barrier_wait(&started);
}

void work_forever(void) {
  for (;;) end_if_delivering();
}

static void* terminate_and_work(void* unused) {
  kill(getpid(), SIGTERM);
  work_forever();
  return unused;
}

// As a parallel loop does, in an extension that keeps the GIL.
void wait_for_a_worker(void) {
  traced = fake_is_recording(CONCURRENT_KERNEL);
  pthread_t thread;
  pthread_create(&thread, NULL, terminate_and_work, NULL);
  pthread_join(thread, NULL);
}

// As LLVM's and Abseil's handlers do. The signal ends the process before the last line.
static void pass_on(int number) {
  sigaction(number, &previous, NULL);
  write(STDOUT_FILENO, "passed on\n", 10);
  raise(number);
  write(STDOUT_FILENO, "ran on\n", 7);
  _exit(1);
}

void set_handler_that_passes_on(int number) {
  sigaction(number, &(struct sigaction){.sa_handler = pass_on, .sa_flags = SA_NODEFER}, &previous);
}

static void live_on(int number) { signal(number, SIG_DFL); }

// Room for one handler, and a guard page below it. Rust gives each thread little more.
static void set_small_signal_stack(void) {
  const size_t page = getpagesize(), size = MAX(getauxval(AT_MINSIGSTKSZ), 2048);
  char* memory = mmap(NULL, page + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory + page, size, PROT_READ | PROT_WRITE);
  if (sigaltstack(&(stack_t){.ss_sp = memory + page, .ss_size = size}, NULL) != 0) abort();
}

// The arguments are a signal's number, and steps.
int main(int count, char** arguments) {
  const int number = atoi(arguments[1]);
  setbuf(stdout, NULL);
  for (int i = 2; i < count; ++i) {
    const char* step = arguments[i];
    if (!strcmp(step, "init")) cuInit(0), launch("gemm", 1), launch("endless", 1000000000000);
    if (!strcmp(step, "workers")) start_workers();
    if (!strcmp(step, "pass_on")) set_handler_that_passes_on(number);
    if (!strcmp(step, "live_on")) printf("was default: %d\n", signal(number, live_on) == SIG_DFL);
    if (!strcmp(step, "small_stack")) set_small_signal_stack();
    if (!strcmp(step, "kill")) kill(getpid(), number);
    if (!strcmp(step, "say")) puts("alive");
    if (!strcmp(step, "work")) work_forever();
    if (!strcmp(step, "exec")) execlp("true", "true", NULL);
  }
  return 0;
}
