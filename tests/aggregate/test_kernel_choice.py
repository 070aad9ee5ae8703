"""Categories and filters, which both go by a kernel's name. tests/unit has more examples."""


def test_categories_and_filters(on_fake_cuda):
    got = on_fake_cuda(
        """
        with span("request"):
            cuda.copy(8), cuda.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL")
            cuda.kernels(5000, ["sgemm_big", "sgemm_small", "sgemm_tiny", "softmax", "log_softmax"])
        """,
        OTEL_GPU_INCLUDE_KERNELS=" GEMM , soft*,",
        OTEL_GPU_EXCLUDE_KERNELS="sgemm_?????,tiny",
    )
    assert {(span.name, span.attributes.get("gpu.kernel.category")) for span in got.operations} == {
        ("sgemm_big", "matmul"),
        ("softmax", "reduction"),
        ("all_reduce", "communication"),
        ("memcpy host_to_device", None),
        ("other operations", None),
    }
    assert got.one("other operations").count == 3000
    assert sum(span.count for span in got.operations) == got.work("request").count == 5002
    assert got.total("gpu.kernel.launches", name="sgemm_small") == 1000
    assert got.total("gpu.kernel.launches", category="matmul") == 3000
