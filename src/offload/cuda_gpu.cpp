#include "offload/cuda_gpu.h"

#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

#include "device/cuda/available.h"
#include "support/arithmetic.h"
#include "support/files.h"
#include "support/symbols.h"
#include "support/text.h"

namespace twofold::offload::detail {
namespace {

constexpr size_t kStagingBytes = size_t{4} << 20;

size_t pageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

// The driver reserves the heap's addresses in the process too, and leaves them unused. So the host
// can have pages of its own there, while the GPU's page tables lead to its memory.
void openOnHost(ByteRange addresses) {
  const uint64_t start = addresses.offset / pageBytes() * pageBytes();
  if (mprotect(bytesAt(start), addresses.end() - start, PROT_READ | PROT_WRITE) != 0)
    throwSystemError("cannot give coarse-grained memory pages on the host");
}

// The pages at its ends may hold its neighbours too.
void releaseOnHost(ByteRange addresses) {
  const uint64_t start = divideRoundingUp(addresses.offset, pageBytes()) * pageBytes();
  const uint64_t end = addresses.end() / pageBytes() * pageBytes();
  if (start < end) madvise(bytesAt(start), end - start, MADV_DONTNEED);
}

}  // namespace

Gpu* theGpu() {
  static Gpu* const gpu = []() -> Gpu* {
    const std::vector<AvailableDevice> devices = cuda::availableDevices();
    if (devices.empty()) return nullptr;
    return new CudaGpu(std::static_pointer_cast<cuda::CudaDevice>(devices.front().open()));
  }();
  return gpu;
}

std::shared_ptr<Place> CudaGpu::allocateFine(size_t bytes) {
  const std::shared_ptr<Memory> pinned = device->allocateHostVisible(bytes);
  return std::make_shared<Place>(Place{{pinned->address(), bytes}, pinned});
}

std::shared_ptr<Place> CudaGpu::allocateCoarse(size_t bytes) {
  const std::scoped_lock lock(mutex);
  const cuda::CurrentContext current = device->enter();
  cuda::Heap::Piece piece = heap().allocate(device->handle(), bytes);
  auto block = std::make_unique<Place>(Place{.addresses = {piece.memory->address(), bytes},
                                             .memory = piece.memory,
                                             .allocation = std::make_shared<Allocation>(bytes)});
  block->allocation->allocateMirror = std::move(piece.allocateMirror);
  openOnHost(block->addresses);
  return {block.release(), [this](Place* unused) {
            const cuda::CurrentContext context = device->enter();
            // As cudaFree does, so that no kernel loses its memory.
            if (unused->ownership && unused->ownership->isOnDevice)
              device->api().cuCtxSynchronize();
            const std::scoped_lock held(mutex);
            releaseOnHost(unused->addresses);
            std::default_delete<Place>()(unused);
          }};
}

// Through pinned memory, because the driver takes the block's address for the device's.
void CudaGpu::transfer(twofold::Queue& queue, const Place& block, bool toDevice) {
  // Another thread may need one while this waits.
  std::shared_ptr<Memory> staging = std::exchange(staging_, nullptr);
  if (!staging) staging = device->allocateHostVisible(kStagingBytes);
  for (size_t done = 0; done < block.addresses.size; done += kStagingBytes) {
    const std::span part(staging->hostBytes(),
                         std::min(kStagingBytes, block.addresses.size - done));
    std::byte* onHost = bytesAt(block.addresses.offset + done);
    if (toDevice) {
      std::memcpy(part.data(), onHost, part.size());
      queue.write(*block.memory, done, part);
    } else {
      queue.read(*block.memory, done, part);
      std::memcpy(onHost, part.data(), part.size());
    }
  }
  if (!staging_) staging_ = std::move(staging);
}

bool CudaGpu::reaches(uint64_t address) const {
  if (heap_ && heap_->range().overlaps({address, 1})) return false;
  const cuda::CurrentContext current = device->enter();
  CUdeviceptr onDevice = 0;
  device->api().cuPointerGetAttribute(&onDevice, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address);
  return onDevice == address || device->attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0;
}

const FinalisedKernel& CudaGpu::finalised(const Launch& launch, const Extent& groupSize, Run& run) {
  // Each bundle must be asked, whatever other queues have launched.
  KernelKey key(launch.code->digest, groupSize, launch.name.line, launch.name.text,
                run.options.bundle, run.options.freeze);
  if (const auto found = kernels_.find(key); found != kernels_.end()) return found->second;

  const std::string symbol = symbolOf(launch.name);
  ProgramSource bitcode{.language = Language::Bitcode,
                        .name = symbol,
                        .text = {launch.code->bitcode, launch.code->bitcodeBytes}};
  for (const size_t extent : groupSize) bitcode.options.push_back(std::to_string(extent));
  const CompileResult result = run.kernels.compile({bitcode, info().target, {}, symbol});
  if (!result.error.empty())
    throw Error(formatted("cannot finalise kernel {}: {}", readableName(symbol), result.error));
  const auto groupBytes =
      static_cast<size_t>(device->attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
  FinalisedKernel kernel{
      symbol,
      std::make_shared<const ProgramSource>(
          ProgramSource{.language = Language::Ptx, .name = symbol + ".ptx", .text = result.code}),
      result.kernels.front(), run.kernels.build(*device, result.code)->kernel(symbol),
      groupBytes - std::min(groupBytes, launch.code->groupBytes)};
  // Another thread may have finalised it meanwhile, and be using that.
  return kernels_.try_emplace(std::move(key), std::move(kernel)).first->second;
}

}  // namespace twofold::offload::detail
