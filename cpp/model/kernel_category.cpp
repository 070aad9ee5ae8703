#include "model/kernel_category.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "model/schema.h"

namespace otel_gpu {
namespace {

using namespace kernel_category;

struct Rule {
  std::string_view category;
  std::string_view words;
};

// The first rule with a word in the name wins. Compilers name a fused kernel after all that is in
// it, so their prefixes come first. Attention and convolution kernels often mention "gemm", and
// those that only fill an attention layer's cache or rotate its inputs often mention attention.
constexpr auto kRules = std::to_array<Rule>({
    {kElementwise, "triton_poi_ triton_for_ elementwise_"},
    {kReduction, "triton_red_ triton_per_"},
    {kCommunication,
     "nccl rccl nvshmem oneccl mscclpp allreduce all_reduce allgather all_gather reduce_scatter "
     "reducescatter alltoall all_to_all cross_device_reduce"},
    {kDataMovement, "reshape_and_cache concat_and_cache store_kvcache set_kv_buffer kv_indices"},
    {kElementwise, "rotary"},
    {kAttention, "attention attn flash fmha sdpa _mha sage_fwd batchprefill batchdecode"},
    {kConvolution,
     "convol conv1d conv2d conv3d conv_ convdepthwise fprop dgrad wgrad winograd implicit_gemm "
     "igemm_ im2col im2d2col im3d2col col2im miopensp3 scudnn hcudnn icudnn cudnn_infer "
     "cudnn_train fft2d_r2c fft2d_c2r xdlops_bwd_weight"},
    {kMatmul,
     "gemm gemv matmul bmm_ nvjet cijk_ xmma wmma splitkreduce triton_tem_ dot_kernel marlin "
     "fused_moe_kernel wvsplitk"},
    {kEmbedding, "embedding"},
    {kDataMovement,
     "transpose nchwtonhwc nhwctonchw permute catarray concatenate indexselect index_select "
     "gather scatter copybuffer memcpy recat_ sort bucketize linearize_index"},
    {kReduction,
     "reduc softmax norm welford scan argmax argmin pool loss bn_fw bn_bw cupy_sum moments "
     "gammabeta internalgradients fusedparams topk histogram"},
    {kElementwise,
     "elementwise pointwise eltwise multi_tensor_apply dropout act_and_mul loop_ wrapped_ cupy_ "
     "quant rowwise_to_float subtensorop optensor scalepackedtensor fillbuffer"},
});

}  // namespace

std::string_view category_of(std::string_view short_name, std::string_view full_name) {
  // Composable Kernel's entry point takes the GPU's architecture first, and then what it runs.
  if (short_name.starts_with("kentry<gfx")) {
    const std::size_t arguments = std::min(full_name.find("gfx"), full_name.size());
    short_name = full_name.substr(arguments, full_name.find('<', arguments) - arguments);
  }
  std::string name(short_name);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const Rule& rule : kRules) {
    for (std::string_view words = rule.words; !words.empty();) {
      const std::string_view word = words.substr(0, words.find(' '));
      if (name.find(word) != std::string::npos) return rule.category;
      words.remove_prefix(std::min(word.size() + 1, words.size()));
    }
  }
  return kernel_category::kOther;
}

}  // namespace otel_gpu
