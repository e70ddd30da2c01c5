// Turns a CUDA launch into a request to the runtime's dispatcher.
#pragma once

#include "intercept/cuda/interceptor.h"

namespace twofold::cuda {

inline constexpr const char* kCooperative =
    "it is a cooperative launch, whose blocks may wait for each other";

struct LaunchCall {
  /// Also finds what they rule out.
  void setAttributes(std::span<const CUlaunchAttribute> given);
  std::optional<Reason> whyNotRewritten() const;

  CUfunction kernel = nullptr;
  Extent blocks{};
  Extent threads{};
  size_t sharedBytes = 0;
  /// Never null: see Next::stream.
  CUstream stream = nullptr;
  void** parameters = nullptr;
  void** extra = nullptr;
  /// Set if the way in which it is launched rules out rewriting its kernel.
  const char* obstacle = nullptr;
  /// That also rules out running it twice.
  bool mustRunOnce = false;
  /// It is a node of a graph whose other kernels take that route.
  bool prefersUnchangedRoute = false;
  // For `twofold watch`.
  bool isNodeOfGraph = false;
  /// Its graph has drawn it for a sample.
  bool isDrawn = false;
  std::span<const CUlaunchAttribute> attributes;
};

/// `runUnchanged` is called without the lock.
CUresult launch(const LaunchCall& call, const std::function<CUresult()>& runUnchanged);

// These may wait.
std::shared_ptr<KernelInContext> kernelIn(Interceptor& state, ContextEntry& context,
                                          CUfunction handle);

/// Runs work that may touch any memory, without the lock, and counts it in each of the tallies.
/// `number` counts its earlier runs.
CUresult runUnprotected(Interceptor& state, const StreamPlace& place, uint64_t number,
                        std::vector<Journal::Tally> tallies, const std::function<CUresult()>& run);

}  // namespace twofold::cuda
