// Opens and closes the unchanged route of each device. The interceptor's lock guards it.
#pragma once

#include <set>

#include "intercept/cuda/context_entry.h"

namespace twofold::cuda {

class Interceptor;

class Routes {
 public:
  explicit Routes(Interceptor& state) : state_(&state) {}

  /// Whether a run with these options has any.
  static bool areUsedBy(const Run& run);
  /// Whether the kernel's scheme lets it take one.
  static bool areUsedFor(const Run& run, const ProgramKernel& kernel);

  bool isEmpty() const { return open_.empty(); }
  /// A copy, since other threads may change the table during a wait.
  std::vector<std::shared_ptr<UnchangedRoute>> all() const;
  /// Null until a launch has needed it.
  std::shared_ptr<UnchangedRoute> on(CUdevice device) const;
  /// Whether launches in the context can take one, as far as is known.
  bool mayOpen(const ContextEntry& context);

  // These may wait.
  /// Null if launches in the context cannot take it.
  std::shared_ptr<UnchangedRoute> open(const std::shared_ptr<ContextEntry>& context);
  /// Before the device's primary context is destroyed.
  void close(CUdevice device);

  /// The live texture and surface objects.
  std::multiset<uint64_t> textures;

 private:
  UnchangedRoute::Parts partsFor(const std::shared_ptr<ContextEntry>& context);
  void awaitEarlierCalls(UnchangedRoute& route, CUdevice device);

  Interceptor* state_;
  std::map<CUdevice, std::shared_ptr<UnchangedRoute>> open_;
  std::set<CUdevice> failed_;
  Turn opening_;
};

/// Null unless it is active.
CUcontext primaryContext(const Api& api, CUdevice device);

}  // namespace twofold::cuda
