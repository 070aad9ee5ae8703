"""Uploads on one stream while another computes, inside NVTX ranges."""

import torch

torch.manual_seed(0)
chunks = torch.randn(16, 256, 256).pin_memory()
upload, compute = torch.cuda.Stream(), torch.cuda.Stream(priority=-1)
for power in 1, 2, 3:
    norms = []
    for chunk in chunks:
        with torch.cuda.stream(upload), torch.cuda.nvtx.range("upload"):
            x = chunk.cuda(non_blocking=True) / 16
        compute.wait_event(upload.record_event())
        with torch.cuda.stream(compute), torch.cuda.nvtx.range("compute"):
            norms.append(torch.linalg.matrix_power(x, power).norm())
        x.record_stream(compute)
    torch.cuda.current_stream().wait_stream(compute)
    print(f"power {power}: norm {torch.stack(norms).mean().item():.2f}")
