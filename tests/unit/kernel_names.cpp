// What a kernel is called, and its category.

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>
#include "model/names.h"

namespace otel_gpu {
namespace {

using Examples = std::vector<std::pair<std::string, std::string>>;

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST_CASE("kernel names: short names are telling") {
  const Examples examples{
      {"ampere_sgemm_128x64_nn", "ampere_sgemm_128x64_nn"},
      {"f", "f"},
      {"fusion.12", "fusion.12"},
      {"_Z3addPfS_", "add"},
      {"_ZN8__main__4axpyB2v1B4cw51E5ArrayIfLi1EE", "axpy"},
      {"_ZN2at6native29vectorized_elementwise_kernel"
       "ILi4ENS0_11FillFunctorIfEESt5arrayIPcLm1EEEEviT0_T1_",
       "vectorized_elementwise_kernel<FillFunctor>"},
      {"void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::"
       "BinaryFunctor<float, float, float, at::native::binary_internal::MulFunctor<float> > >"
       "(at::TensorIteratorBase&)::{lambda(int)#1}>(int)",
       "elementwise_kernel<MulFunctor>"},
      {"void at::native::(anonymous namespace)::max_pool<float, (Mode)1>(float const*)",
       "max_pool"},
      {"void cutlass::Kernel<cutlass_80_sgemm>(cutlass_80_sgemm::Params)", "cutlass_80_sgemm"},
      {"_ZN7cutlass6KernelINS_4conv12ImplicitGemmI" + repeated("Li128E", 200) + "EEEEv",
       "ImplicitGemm"},
      {"größe", "größe"}};
  Names names;
  for (const auto& [symbol, short_name] : examples)
    CHECK(names.kernel(symbol.c_str())->label->text == short_name);
}

TEST_CASE("kernel names: long names are capped and stay distinct") {
  Names names;
  const Name* first = names.kernel((repeated("é", 10'000) + "a").c_str());
  const Name* second = names.kernel((repeated("é", 10'000) + "b").c_str());
  CHECK(first->label->text != second->label->text);
  CHECK(first->full != second->full);
  CHECK(first->label->text.size() <= 128);
  CHECK(first->full.size() <= 1024);
}

TEST_CASE("kernel names: categories") {
  const Examples examples{
      {"nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_TNT", "matmul"},
      {"Cijk_Alik_Bljk_BBS_BH_MT256x256x64", "matmul"},
      {"triton_tem_fused_mm_0", "matmul"},
      {"flash_fwd_kernel", "attention"},
      {"fmha_cutlassF_bf16_aligned_64x64_rf_sm80", "attention"},
      {"sm90_xmma_fprop_implicit_gemm_bf16bf16_bf16f32_f32_nhwckrsc_nhwc", "convolution"},
      {"void at::native::vectorized_elementwise_kernel<4, MulFunctor<float>>(int)", "elementwise"},
      {"triton_poi_fused_convolution_relu_0", "elementwise"},
      {"distribution_elementwise_grid_stride_kernel<normal_and_transform>", "elementwise"},
      {"loop_convert_fusion", "elementwise"},
      {"triton_red_fused_flash_attention_1", "reduction"},
      {"cunn_SoftMaxForward", "reduction"},
      {"cross_device_reduce_1stage", "communication"},
      {"bmm_Bfloat16_MxE2m1MxE4m3_Fp32_t128x16x256u2_s3", "matmul"},
      {"cudnn_ampere_scudnn_128x64_relu_xregs_large_nn_v1", "convolution"},
      {"void vllm::reshape_and_cache_flash_kernel<float, float>(float const*)", "data_movement"},
      {"nchwToNhwcKernel", "data_movement"},
      {"input_transpose_fusion", "data_movement"},
      {"split_embedding_codegen_forward_unweighted_kernel", "embedding"},
      {"rotary_embedding_kernel", "elementwise"},
      {"RowwiseMomentsCUDAKernel", "reduction"},
      {"void ck_tile::kentry<ck_tile::gfx950_t, 2, ck_tile::FmhaFwdKernel<Gemm>>()", "attention"},
      {"void ck_tile::kentry<ck_tile::gfx950_t, 2, ck_tile::Rmsnorm2dFwd<Gemm>>()", "reduction"},
      {"saxpy", "other"}};
  Names names;
  for (const auto& example : examples) {
    CAPTURE(example.first);
    CHECK(std::string(names.kernel(example.first.c_str())->label->qualifier) == example.second);
  }
}

}  // namespace
}  // namespace otel_gpu
