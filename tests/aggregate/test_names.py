NAMES = {
    "ampere_sgemm_128x64_nn": "ampere_sgemm_128x64_nn",
    "f": "f",
    "fusion.12": "fusion.12",
    "_Z3addPfS_": "add",
    "_ZN8__main__4axpyB2v1B4cw51E5ArrayIfLi1EE": "axpy",
    "_ZN2at6native29vectorized_elementwise_kernel"
    "ILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_": (
        "vectorized_elementwise_kernel<FillFunctor>"
    ),
    "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::"
    "BinaryFunctor<float, float, float, at::native::binary_internal::MulFunctor<float> > >"
    "(at::TensorIteratorBase&)::{lambda(int)#1}>(int)": "elementwise_kernel<MulFunctor>",
    "void at::native::(anonymous namespace)::max_pool<float, (Mode)1>(float const*)": "max_pool",
    "void cutlass::Kernel<cutlass_80_sgemm>(cutlass_80_sgemm::Params)": "cutlass_80_sgemm",
    "_ZN7cutlass6KernelINS_4conv12ImplicitGemmI" + "Li128E" * 200 + "EEEEv": "ImplicitGemm",
    "größe": "größe",
}


def test_short_names_are_telling(on_fake_cuda):
    got = on_fake_cuda(f"for name in {list(NAMES)}: cuda.kernel(name)")
    assert [span.name for span in got.operations] == list(NAMES.values())


def test_long_names_are_capped_and_stay_distinct(on_fake_cuda):
    got = on_fake_cuda("for end in 'ab': cuda.kernel('é' * 10_000 + end)")
    first, second = got.operations
    assert first.name != second.name
    assert first["gpu.kernel.name"] != second["gpu.kernel.name"]
    assert len(first.name.encode()) <= 128
    assert len(first["gpu.kernel.name"].encode()) <= 1024


def test_any_bytes_become_valid_text(on_fake_cuda):
    got = on_fake_cuda(
        """
        import random
        random.seed(0)
        alphabet = b"_Z1<>(\\xc0\\xc3\\xa9\\xe0\\xed\\xa0\\x80\\xf0\\xf4\\x90\\xff"
        for _ in range(3000):
            cuda.kernel(bytes(random.choices(alphabet, k=random.randrange(1, 200))))
        cuda.kernel(b"a\\xffb")
    """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
    )
    assert len(got.operations) == 3001  # The reference parser refuses invalid UTF-8.
    assert got.named("a\ufffdb")
