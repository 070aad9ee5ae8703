#pragma once

// Where the calling thread is in its calls of PyTorch's modules. None of this needs the GIL.
namespace otel_gpu::pytorch {

// In a module's call, or in an FSDP unshard that the program starts ahead of that call.
bool in_module() noexcept;

// For a thread whose gradients are off: whether its module was called with them on, and is only
// preparing to run. FSDP gathers the weights in that way, and DDP broadcasts the buffers.
bool module_prepares_training() noexcept;

// Until this is called, once, module_prepares_training() is false.
void watch_grad_mode();
// Whether any call that sets the grad mode has come through us since.
bool sees_grad_mode() noexcept;

}  // namespace otel_gpu::pytorch
