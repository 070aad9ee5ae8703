def test_any_bytes_become_valid_text(on_fake_cuda):
    got = on_fake_cuda(
        """
        import random
        random.seed(0)
        alphabet = b"_Z1<>(\\xc0\\xc3\\xa9\\xe0\\xed\\xa0\\x80\\xf0\\xf4\\x90\\xff"
        for _ in range(3000):
            cuda.kernel(bytes(random.choices(alphabet, k=random.randrange(1, 200))))
        cuda.kernel(b"a\\xffb"), cuda.kernel("_Z3addPfS_"), cuda.kernel("é" * 10_000)
    """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
    )
    assert len(got.operations) == 3003  # The reference parser refuses invalid UTF-8.
    assert got.named("a\ufffdb")
    assert got.one("add")["gpu.kernel.name"] == "add(float*, float*)"
