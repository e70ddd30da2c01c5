// Five algorithms, each offloaded, in CUDA, and as loops on oneTBB.
#pragma once

#include <array>
#include <span>

#include <twofold/offload/memory.h>

namespace twofold::bench {

enum class CudaKernel : uint8_t {
  StreamCopy,
  StreamScale,
  StreamAdd,
  StreamTriad,
  SortTiles,
  SortStep,
  BlackScholes,
  Dct,
  TreeSearch,
  Empty,
};

/// In baselines.cu, in that order.
inline constexpr std::array kCudaKernels{"streamCopy", "streamScale", "streamAdd",    "streamTriad",
                                         "sortTiles",  "sortStep",    "blackScholes", "dct",
                                         "treeSearch", "empty"};

/// Nothing but the driver's own call.
class CudaLauncher {
 public:
  using Size = std::array<int, 2>;

  virtual ~CudaLauncher() = default;

  template <class... Arguments>
  void launch(CudaKernel kernel, Size groups, Size items, Arguments... arguments) {
    std::array<void*, sizeof...(Arguments) + 1> pointers{static_cast<void*>(&arguments)...};
    enqueue(kernel, groups, items, pointers.data());
  }
  /// Milliseconds for one of `times` runs.
  virtual double time(size_t times, const std::function<void()>& run) = 0;
  virtual void finish() = 0;

 private:
  virtual void enqueue(CudaKernel kernel, Size groups, Size items, void** arguments) = 0;
};

/// The arrays of one workload.
class Storage {
 public:
  /// Without it, in fine-grained memory.
  explicit Storage(std::optional<offload::CoarseMemory> memory) : coarse(std::move(memory)) {}

  template <class T>
  std::span<T> add(size_t count) {
    const auto keep = [&](const auto& vector) {
      arrays_.push_back(vector);
      return std::span<T>(*vector);
    };
    return coarse ? keep(std::make_shared<offload::CoarseVector<T>>(count, *coarse))
                  : keep(std::make_shared<offload::FineVector<T>>(count));
  }

  std::optional<offload::CoarseMemory> coarse;

 private:
  std::vector<std::shared_ptr<void>> arrays_;
};

class Workload {
 public:
  virtual ~Workload() = default;

  virtual void offload(offload::Queue& queue) = 0;
  virtual void inCuda(CudaLauncher& cuda) = 0;
  virtual void inLoops() = 0;
  /// All that it has computed.
  virtual std::vector<double> results() const = 0;
};

enum class Scale : uint8_t { Quick, Cpu, Gpu };

struct WorkloadKind {
  const char* name;
  std::unique_ptr<Workload> (*create)(Storage& storage, Scale scale);
  /// Of a result, relative to it or to 1.
  double tolerance;
};

std::span<const WorkloadKind> workloadKinds();
offload::Future launchEmptyKernel(offload::Queue& queue);

}  // namespace twofold::bench
