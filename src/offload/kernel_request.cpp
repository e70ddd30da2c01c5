#include "offload/kernel_request.h"

#include <algorithm>

namespace twofold::offload::detail {
namespace {

[[noreturn]] void refuse(const char* why) {
  throw Unprotectable(ReasonCode::UnsupportedMemory, why);
}

LaunchArgument argumentAt(Place& place, uint64_t address) {
  if (!place.ownership) {
    if (!place.allocation) {
      place.memory = std::make_shared<cuda::CudaMemory>(place.addresses, place.pages);
      place.allocation = std::make_shared<Allocation>(place.addresses.size, place.addresses.offset);
    }
    // The host may write fine-grained memory at any time.
    place.allocation->noteForeignWrite(place.whole().range, Allocation::Writer::Transfer);
  }
  return pointerInto(place.allocation, place.memory, address - place.addresses.offset);
}

}  // namespace

KernelRequest::KernelRequest(CudaGpu& gpu, Stream& stream, const Launch& launch,
                             const FinalisedKernel& kernel, const Grid& grid,
                             const Places& captured)
    : gpu_(&gpu),
      stream_(&stream),
      kernel_(&kernel),
      grid_(&grid),
      captured_(&captured),
      parameters_(reinterpret_cast<const char*>(launch.parameters.data()),
                  launch.parameters.size()) {}

std::optional<Reason> KernelRequest::obstacle() {
  const KernelManifest& pointers = kernel_->pointers;
  if (pointers.refusal.empty() || (!pointers.followsPointers &&
                                   std::ranges::count(*captured_, nullptr, &Place::ownership) == 0))
    return std::nullopt;
  return Reason{ReasonCode::UnsupportedMemory, pointers.refusal};
}

std::vector<LaunchArgument> KernelRequest::arguments(const KernelManifest& manifest) {
  if (manifest.mayWait) refuse("it loops on memory that others change, as it would on a signal");
  manifest_ = &manifest;
  return resolveArguments(manifest, *this);
}

uint64_t KernelRequest::variable(const std::string& /*symbol*/) {
  refuse("it uses a constant that holds pointers");
}

LaunchArgument KernelRequest::pointer(uint64_t address, const ArgumentInfo& use) {
  // It may turn out to be a number.
  constexpr uint64_t kLowestAddress = uint64_t{1} << 16;
  const std::shared_ptr<Place> place = placeOf(address);
  const bool mustShare = place && !place->ownership && manifest_->followsPointers;
  // The shadow would read the primary's writes through a pointer that it follows.
  if (mustShare && (use.written || manifest_->writesThroughPointers)) {
    refuse(
        "it follows pointers in memory and may write fine-grained memory; write to coarse-grained "
        "memory");
  }
  if (place && !mustShare) return argumentAt(*place, address);
  const bool isMemory = place || (address >= kLowestAddress && gpu_->reaches(address));
  if (isMemory && use.written) refuse("it writes memory that is not from Twofold's allocators");
  return {.value = std::make_shared<cuda::CudaMemory>(address), .isUntracked = isMemory};
}

std::vector<LaunchArgument> KernelRequest::allInReach() {
  std::vector<LaunchArgument> all;
  for (const std::shared_ptr<Place>& place : placesOnGpu())
    all.push_back(argumentAt(*place, place->addresses.offset));
  return all;
}

std::vector<Touch> KernelRequest::reach() {
  // It may tell the host of earlier results.
  stream_->settle();
  std::vector<Touch> touches;
  for (const auto& place : *captured_) addTouch(touches, *place, place->addresses, Access::Write);
  if (kernel_->pointers.followsPointers) {
    for (const std::weak_ptr<Stream>& other : std::vector(gpu_->protectedStreams)) {
      if (const auto stream = other.lock()) settleQuietly(*stream);
    }
    for (const auto& place : placesOnGpu())
      addTouch(touches, *place, place->addresses, Access::Write);
  }
  for (Touch& touch : touches) touch.writer = Allocation::Writer::Kernel;
  return touches;
}

bool KernelRequest::runOnce() {
  stream_->queue().launch(*kernel_->code, {parameters_}, *grid_);
  return true;
}

void addTouch(std::vector<Touch>& touches, const Place& place, ByteRange addresses, Access access) {
  if (!place.allocation) return;
  touches.push_back(
      {.region = {place.allocation, {addresses.offset - place.addresses.offset, addresses.size}},
       .access = access,
       .mayInspect = false});
}

bool settleQuietly(Stream& stream) try {
  stream.settle();
  return true;
} catch (const FaultDetected&) {
  return false;
}

}  // namespace twofold::offload::detail
