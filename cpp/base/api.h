#pragma once

// Everything else in the library is hidden, so that nothing of ours can clash with the program's.
#define OTEL_GPU_API __attribute__((visibility("default")))
