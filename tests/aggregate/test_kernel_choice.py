"""Categories and filters, which both go by a kernel's name."""

import pytest

CATEGORIES = {
    "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_TNT": "matmul",
    "Cijk_Alik_Bljk_BBS_BH_MT256x256x64": "matmul",
    "triton_tem_fused_mm_0": "matmul",
    "flash_fwd_kernel": "attention",
    "fmha_cutlassF_bf16_aligned_64x64_rf_sm80": "attention",
    "sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc": "convolution",
    "void at::native::vectorized_elementwise_kernel<4, MulFunctor<float>>(int)": "elementwise",
    "triton_poi_fused_convolution_relu_0": "elementwise",
    "distribution_elementwise_grid_stride_kernel<normal_and_transform>": "elementwise",
    "loop_convert_fusion": "elementwise",
    "triton_red_fused_flash_attention_1": "reduction",
    "cunn_SoftMaxForward": "reduction",
    "cross_device_reduce_1stage": "communication",
    "ncclDevKernel_AllReduce_Sum_f32_RING_LL": "communication",
    "saxpy": "other",
}


def test_categories(on_fake_cuda):
    got = on_fake_cuda(f"[cuda.kernel(name) for name in {list(CATEGORIES)}]")
    assert [span["gpu.kernel.category"] for span in got.operations] == list(CATEGORIES.values())
    assert got.total("gpu.kernel.launches", category="matmul") == 3


@pytest.mark.parametrize(
    ("include", "exclude", "shown"),
    [
        (" GEMM , soft*,", "", {"sgemm_big", "sgemm_small", "softmax"}),
        ("", "sgemm_?????", {"sgemm_big", "softmax", "log_softmax"}),
        ("gemm", "small", {"sgemm_big"}),
    ],
)
def test_filters_decide_on_spans_and_leave_totals_exact(on_fake_cuda, include, exclude, shown):
    got = on_fake_cuda(
        """
        with span("request"):
            cuda.copy(8), cuda.kernels(4000, ["sgemm_big", "sgemm_small", "softmax", "log_softmax"])
    """,
        OTEL_GPU_INCLUDE_KERNELS=include,
        OTEL_GPU_EXCLUDE_KERNELS=exclude,
    )
    assert {s.name for s in got.operations} == {*shown, "memcpy host_to_device", "other operations"}
    assert got.one("other operations").count == 1000 * (4 - len(shown))
    assert sum(span.count for span in got.operations) == got.work("request").count == 4001
    assert got.total("gpu.kernel.launches", name="sgemm_small") == 1000
