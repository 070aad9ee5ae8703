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
// it, so their prefixes come first; attention and convolution kernels often mention "gemm".
constexpr auto kRules = std::to_array<Rule>({
    {kElementwise, "triton_poi_ triton_for_ elementwise_"},
    {kReduction, "triton_red_ triton_per_"},
    {kCommunication,
     "nccl rccl nvshmem oneccl mscclpp allreduce all_reduce allgather all_gather reduce_scatter "
     "reducescatter alltoall all_to_all cross_device_reduce"},
    {kAttention, "attention attn flash fmha sdpa _mha"},
    {kConvolution,
     "convol conv1d conv2d conv3d conv_ convdepthwise fprop dgrad wgrad winograd implicit_gemm "
     "igemm_ im2col col2im miopensp3"},
    {kMatmul, "gemm gemv matmul nvjet cijk_ xmma wmma splitkreduce triton_tem_ dot_kernel marlin"},
    {kReduction, "reduc softmax norm welford scan argmax argmin pool loss bn_fw bn_bw cupy_sum"},
    {kElementwise,
     "elementwise pointwise eltwise multi_tensor_apply dropout act_and_mul loop_ wrapped_ cupy_"},
});

}  // namespace

std::string_view category_of(std::string_view short_name) {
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
