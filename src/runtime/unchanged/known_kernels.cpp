#include "runtime/unchanged/known_kernels.h"

#include <algorithm>

#include "ptx/words.h"

namespace twofold::cuda {
namespace {

using ptx::hasAny;

// The operations that torch.use_deterministic_algorithms replaces or refuses.
bool isNondeterministicInPyTorch(const std::string& name) {
  if (!hasAny(name, {"at::", "at_cuda_detail::"})) return false;
  return hasAny(name, {"indexFunc", "ReduceAdd", "ReduceMultiply", "ReduceMean", "tomic",
                       "kernelHistogram1D", "nll_loss2d_forward_kernel", "ctc_loss_backward",
                       "take_put_kernel", "gatherMedian", "index_put_kernel", "index_copy_kernel",
                       "_cuda_scatter_gather_internal_kernel<true"}) ||
         (hasAny(name, {"upsample_bi", "upsample_linear", "upsample_trilinear", "grid_sampler",
                        "reflection_pad", "replication_pad", "fractional_max_pool", "pool3d"}) &&
          hasAny(name, {"backward"})) ||
         (hasAny(name, {"DeviceScanKernel"}) &&
          hasAny(name, {"float", "double", "Half", "BFloat"}));
}

}  // namespace

Habit habitOf(const std::string& name, const std::string& library) {
  if (name.starts_with("nccl") || library.starts_with("libnccl")) return Habit::Collective;
  if (name.starts_with("stream_executor::") && name.ends_with("::DelayKernel"))
    return Habit::OnlyWaits;
  if (library.starts_with("libcufft")) return Habit::ReadsTables;
  if (hasAny(name, {"segment_k_on"})) return Habit::LeavesScratch;
  return isNondeterministicInPyTorch(name) ? Habit::MayTurnNondeterministic : Habit::None;
}

bool isFamiliar(const std::string& name, const std::string& library, bool isClosed) {
  return isClosed || library.starts_with("libtorch") || library.starts_with("xla_cuda_plugin") ||
         name.starts_with("triton_");
}

// XLA clamps its indices. Kernels that its users write, in Pallas for one, have other names.
bool staysInBounds(const std::string& name, const std::string& library) {
  return library.starts_with("libcublas") || library.starts_with("libcudnn") ||
         (library.starts_with("xla_cuda_plugin") && hasAny(name, {"fusion", "wrapped_"}));
}

bool leavesParametersUnset(const std::string& library) { return library == "libtorch_cuda.so"; }

const char* determinismAdvice(const std::string& name, const std::string& library) {
  if (hasAny(library, {"xla", "jax"})) return "set XLA_FLAGS=--xla_gpu_deterministic_ops=true";
  if (library.starts_with("libtorch") || library.starts_with("libcudnn") ||
      name.starts_with("triton_")) {
    return "in PyTorch, call torch.use_deterministic_algorithms(True)";
  }
  if (library.starts_with("libcublas"))
    return "set CUBLAS_WORKSPACE_CONFIG=:4096:8, and leave cuBLAS's atomics off";
  if (library.starts_with("libcusparse"))
    return "choose one of cuSPARSE's deterministic algorithms";
  return "make its results independent of the order of its atomics and blocks";
}

}  // namespace twofold::cuda
