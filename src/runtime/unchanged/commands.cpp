#include "runtime/unchanged/commands.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/unchanged/conditional_graph.h"
#include "runtime/unchanged/unchanged_kernel.h"
#include "support/arithmetic.h"

namespace twofold::cuda {
namespace {

// No kernel takes more.
constexpr size_t kMostParameterBytes = size_t{32} << 10;

Parameters withRoomFor(size_t bytes, bool isPacked) {
  return {std::vector<uint64_t>(divideRoundingUp(bytes, sizeof(uint64_t))), bytes, isPacked};
}

std::optional<Parameters> fromBlock(void** extra) {
  const void* block = nullptr;
  const size_t* bytes = nullptr;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) block = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = static_cast<const size_t*>(extra[1]);
  }
  if (!block || !bytes || *bytes > kMostParameterBytes) return std::nullopt;
  Parameters parameters = withRoomFor(*bytes, true);
  std::copy_n(static_cast<const char*>(block), *bytes,
              reinterpret_cast<char*>(parameters.words.data()));
  return parameters;
}

}  // namespace

ByteRange Box::span() const {
  if (width == 0 || rows == 0 || planes == 0) return {};
  return {address, ((planes - 1) * planeRows + rows - 1) * pitch + width};
}

// The CUDA runtime passes a library's kernel where a function is asked for.
std::vector<ByteRange> Parameters::layoutOf(const Api& api, CUfunction kernel) {
  CUmodule module = nullptr;
  const bool isFunction = api.cuFuncGetModule(&module, kernel) == CUDA_SUCCESS;
  std::vector<ByteRange> layout;
  for (ByteRange one;; layout.push_back(one)) {
    const CUresult status =
        isFunction ? api.cuFuncGetParamInfo(kernel, layout.size(), &one.offset, &one.size)
                   : api.cuKernelGetParamInfo(reinterpret_cast<CUkernel>(kernel), layout.size(),
                                              &one.offset, &one.size);
    if (status != CUDA_SUCCESS) return layout;
  }
}

std::optional<Parameters> Parameters::of(std::span<const ByteRange> layout, void** each,
                                         void** extra) {
  if (layout.empty() && !extra) return Parameters{};
  if (!each) return extra ? fromBlock(extra) : std::nullopt;
  if (extra) return std::nullopt;
  Parameters parameters = withRoomFor(layout.back().end(), false);
  auto* bytes = reinterpret_cast<char*>(parameters.words.data());
  for (size_t index = 0; index < layout.size(); ++index) {
    if (!each[index]) return std::nullopt;
    std::memcpy(bytes + layout[index].offset, each[index], layout[index].size);
  }
  return parameters;
}

bool hasPackedAddress(const Parameters& parameters,
                      const std::function<bool(uint64_t)>& isAddress) {
  const auto* bytes = reinterpret_cast<const char*>(parameters.words.data());
  uint64_t word = 0;
  for (size_t at = 0; at + sizeof word <= parameters.bytes; ++at) {
    std::memcpy(&word, bytes + at, sizeof word);
    const bool isAligned = at % sizeof word == 0;
    if (isAligned && word <= kAddressBits) continue;
    const uint64_t address = isAligned ? word & kAddressBits : word;
    if (isHighAddress(address) && isAddress(address)) return true;
  }
  return false;
}

std::vector<uint64_t> farTargetsOf(const Parameters& parameters, std::span<const ByteRange> layout,
                                   const std::function<bool(uint64_t)>& isPointer) {
  // Between these, it is more likely a size or a stride.
  constexpr int64_t kFarBack = -(int64_t{1} << 20);
  constexpr int64_t kFar = int64_t{1} << 30;
  constexpr int64_t kTooFar = int64_t{1} << 47;
  std::vector<uint64_t> targets;
  for (const ByteRange& parameter : layout) {
    if (parameter.size != sizeof(uint64_t) || parameter.end() > parameters.bytes) continue;
    const uint64_t word = parameters.words[parameter.offset / sizeof(uint64_t)];
    const auto distance = static_cast<int64_t>(word);
    if ((distance > kFarBack && distance < kFar) || distance <= -kTooFar || distance >= kTooFar ||
        isPointer(word)) {
      continue;
    }
    for (const uint64_t pointer : parameters.words) {
      for (uint64_t element = 1; element <= 16 && isPointer(pointer); element *= 2)
        targets.push_back(pointer + word * element);
    }
  }
  return targets;
}

CUresult passParameters(const Parameters& like, std::span<const uint64_t> words,
                        std::span<const ByteRange> layout,
                        const std::function<CUresult(void**, void**)>& launch) {
  // The driver only reads them.
  auto* bytes = reinterpret_cast<char*>(const_cast<uint64_t*>(words.data()));
  if (like.isPacked) {
    size_t size = like.bytes;
    std::array<void*, 5> extra{CU_LAUNCH_PARAM_BUFFER_POINTER, bytes, CU_LAUNCH_PARAM_BUFFER_SIZE,
                               &size, CU_LAUNCH_PARAM_END};
    return launch(nullptr, extra.data());
  }
  // Most kernels have few, and their launches allocate nothing for this.
  std::array<void*, 32> few{};
  std::vector<void*> many(layout.size() > few.size() ? layout.size() : 0);
  void** each = many.empty() ? few.data() : many.data();
  for (size_t index = 0; index < layout.size(); ++index) each[index] = bytes + layout[index].offset;
  return launch(each, nullptr);
}

bool KernelCommand::isCooperative() const {
  return std::ranges::any_of(attributes, [](const CUlaunchAttribute& one) {
    return one.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && one.value.cooperative != 0;
  });
}

bool KernelCommand::needsSeveralUnits() const {
  const auto asksForClusters = [](const CUlaunchAttribute& one) {
    const auto& cluster = one.value.clusterDim;
    return one.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && cluster.x * cluster.y * cluster.z > 1;
  };
  return kernel->hasClusters || isCooperative() || std::ranges::any_of(attributes, asksForClusters);
}

CUresult issue(const Api& api, const KernelCommand& command, size_t distance, CUstream stream) {
  if (command.graph) return command.graph->launch(distance, stream);
  CUlaunchConfig config = command.shape;
  config.hStream = stream;
  config.attrs = const_cast<CUlaunchAttribute*>(command.attributes.data());
  config.numAttrs = static_cast<unsigned>(command.attributes.size());
  const auto launch = [&](void** each, void** extra) {
    return api.cuLaunchKernelEx(&config, command.function, each, extra);
  };
  return passParameters(command.parameters,
                        distance == 0 ? command.parameters.words : command.shadowWords,
                        command.kernel->layout, std::ref(launch));
}

CUresult issue(const Api& api, const CopyCommand& command, size_t distance, CUstream stream) {
  const auto& [to, from] = command;
  if (to.isFlat())
    return api.cuMemcpyAsync(to.address + distance, from.address + distance, to.width, stream);
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = from.address + distance,
                           .srcPitch = from.pitch,
                           .srcHeight = std::max(from.planeRows, from.rows),
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = to.address + distance,
                           .dstPitch = to.pitch,
                           .dstHeight = std::max(to.planeRows, to.rows),
                           .WidthInBytes = to.width,
                           .Height = to.rows,
                           .Depth = to.planes};
  return api.cuMemcpy3DAsync(&copy, stream);
}

CUresult issue(const Api& api, const FillCommand& command, size_t distance, CUstream stream) {
  const Box& to = command.to;
  const auto fill = [&]<class Value>(
                        CUresult (*flat)(CUdeviceptr, Value, size_t, CUstream),
                        CUresult (*rows)(CUdeviceptr, size_t, Value, size_t, size_t, CUstream)) {
    const auto value = static_cast<Value>(command.value);
    const size_t count = to.width / sizeof value;
    return to.isFlat() ? flat(to.address + distance, value, count, stream)
                       : rows(to.address + distance, to.pitch, value, count, to.rows, stream);
  };
  if (command.elementBytes == 1) return fill(api.cuMemsetD8Async, api.cuMemsetD2D8Async);
  return command.elementBytes == 2 ? fill(api.cuMemsetD16Async, api.cuMemsetD2D16Async)
                                   : fill(api.cuMemsetD32Async, api.cuMemsetD2D32Async);
}

CUresult issue(const Api& api, const Command& command, size_t distance, CUstream stream) {
  return std::visit([&](const auto& one) { return issue(api, one, distance, stream); }, command);
}

}  // namespace twofold::cuda
