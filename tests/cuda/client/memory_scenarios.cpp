// Kinds of memory, ways for a kernel to reach it, and ways to make a mirror stale.
#include <algorithm>
#include <bit>

#include "cuda/client/client.h"
#include "cuda/client/kernel_types.h"

namespace client {
namespace {

uint32_t* pointerTo(CUdeviceptr address) { return std::bit_cast<uint32_t*>(address); }

void add(Client& client, const Tracked& a, const Tracked& b, Tracked& sum) {
  launch(client.kernel("add"), {}, a.address, b.address, sum.address);
  std::ranges::transform(a.expected, b.expected, sum.expected.begin(), std::plus());
}

void advanceTwice(Client& client, CUdeviceptr address) {
  Tracked data = trackAt(address);
  client.advance(data);
  client.advance(data);
  verify(data);
}

void overwrittenByKernel(Client& client) {
  Tracked data = track();
  client.advance(data);
  add(client, track(pattern(2)), track(pattern(3)), data);
  client.advance(data);
  verify(data);
}

void aliasedArguments(Client& client) {
  Tracked data = track();
  add(client, data, data, data);
  add(client, track(pattern(2)), data, data);
  verify(data);
}

void pointersInStruct(Client& client) {
  Tracked data = track();
  client.advance(data);
  launch(client.kernel("stepSpan"), {.blocks = 3},
         Span{9, pointerTo(data.address + kWord), pointerTo(data.address + kBytes)});
  for (uint32_t index = 1; index < kCount; ++index) data.expected[index] += 9;
  client.advance(data);
  verify(data);
}

void pointersInMemory(Client& client) {
  Tracked rows[] = {track(pattern(1)), track(pattern(2))};
  const CUdeviceptr table = allocate(2 * sizeof(CUdeviceptr));
  // The host writes one pointer, and a kernel the other.
  ok(cu.MemcpyHtoD(table, &rows[0].address, sizeof table));
  launch(client.kernel("publish"), {}, table + sizeof table, rows[1].address);
  for (Tracked& chosen : rows) {
    launch(client.kernel("advanceRows"), {}, table, 2U);
    for (Tracked& row : rows) advanceOnHost(row.expected);
    client.advance(chosen);
  }
  for (const Tracked& row : rows) verify(row);
}

void interiorPointers(Client& client) {
  Tracked data = track(pattern(1, size_t{2} * kCount));
  // It may well start where the other ends.
  const Tracked neighbour = track();
  for (const size_t first : {0, 100, 1024}) {
    launch(client.advanceKernel, {}, data.address + first * kWord);
    advanceOnHost(data.expected, first);
  }
  launch(client.kernel("advanceBefore"), {}, data.address + 2 * kBytes);
  advanceOnHost(data.expected, kCount);
  verify(data);
  verify(neighbour);
}

void pool(Client& client) {
  constexpr size_t kPoolBytes = 1 << 20;
  const CUdeviceptr base = allocate(kPoolBytes);
  Tracked a = trackAt(base, pattern(1));
  Tracked b = trackAt(base + kBytes, pattern(2));
  Tracked sum = trackAt(base + kPoolBytes - kBytes, pattern(3));
  for (uint32_t round = 0; round < 3; ++round) {
    add(client, a, b, sum);
    client.advance(sum);
    add(client, sum, b, a);
    b = trackAt(b.address, pattern(4 + round));
  }
  verify(a);
  verify(sum);
}

void reusedAddresses(Client& client) {
  for (const size_t bytes : {kBytes, kBytes, size_t{3} << 20, kBytes}) {
    const CUdeviceptr address = allocate(bytes);
    advanceTwice(client, address);
    ok(cu.MemFree(address));
  }
}

void asyncAllocation(Client& client) {
  CUstream stream = createStream();
  CUmemoryPool defaultPool = nullptr;
  ok(cu.DeviceGetDefaultMemPool(&defaultPool, client.device));
  for (uint32_t round = 0; round < 3; ++round) {
    Tracked data{0, pattern(round)};
    ok(round == 2 ? cu.MemAllocFromPoolAsync(&data.address, kBytes, defaultPool, stream)
                  : cu.MemAllocAsync(&data.address, kBytes, stream));
    ok(cu.MemcpyHtoDAsync(data.address, data.expected.data(), kBytes, stream));
    client.advance(data, stream);
    Words result(kCount);
    ok(cu.MemcpyDtoHAsync(result.data(), data.address, kBytes, stream));
    ok(cu.MemFreeAsync(data.address, stream));
    ok(cu.StreamSynchronize(stream));
    require(result == data.expected, "the right results");
  }
}

void addressQueries(Client& client) {
  Tracked data = track();
  client.advance(data);
  CUdeviceptr base = 0;
  size_t bytes = 0;
  ok(cu.MemGetAddressRange(&base, &bytes, data.address + 100));
  require(base == data.address && bytes == kBytes && base % 256 == 0, "the allocation's range");
  CUmemorytype type = CU_MEMORYTYPE_HOST;
  CUcontext context = nullptr;
  ok(cu.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, data.address));
  ok(cu.PointerGetAttribute(static_cast<void*>(&context), CU_POINTER_ATTRIBUTE_CONTEXT, base));
  require(type == CU_MEMORYTYPE_DEVICE && context == client.context, "its context's device memory");
  verify(data);
}

Tracked variable(Client& client, const char* name) {
  CUdeviceptr address = 0;
  size_t bytes = 0;
  ok(cu.ModuleGetGlobal(&address, &bytes, client.module(), name));
  return {address, read(address, bytes / kWord)};
}

void variables(Client& client) {
  const Tracked data = track();
  Tracked weights = variable(client, "weights");
  Tracked totals = variable(client, "totals");
  require(weights.expected == Words{2, 3, 5, 7} && totals.expected[0] == 100, "initial values");
  for (uint32_t round = 0; round < 3; ++round) {
    launch(client.kernel("accumulate"), {}, data.address);
    for (uint32_t index = 0; index < kCount; ++index) {
      totals.expected[index] += data.expected[index] * weights.expected[index % 4];
    }
    verify(totals);
    if (round == 0) weights = trackAt(weights.address, pattern(2, 4));
    if (round == 1) totals = trackAt(totals.address, pattern(3));
  }
}

void pointersToVariables(Client& client) {
  Tracked totals = variable(client, "totals");
  client.advance(totals);
  launch(client.kernel("advanceTotals"), {});
  advanceOnHost(totals.expected);
  client.advance(totals);
  verify(totals);
}

void writesCopiesAndFills(Client& client) {
  Tracked data = track();
  const Tracked other = track(pattern(2));
  const auto thenAdvance = [&](CUresult result, size_t first, const Words& written,
                               Where where = Where::current()) {
    ok(result, where);
    std::ranges::copy(written, &data.expected[first]);
    client.advance(data);
  };
  const auto at = [&](size_t index) { return data.address + index * kWord; };
  const Words words = pattern(2, 8);
  client.advance(data);
  thenAdvance(cu.MemcpyHtoD(at(10), words.data(), 32), 10, words);
  thenAdvance(cu.MemcpyHtoDAsync(at(20), words.data(), 32, nullptr), 20, words);
  thenAdvance(cu.MemcpyDtoD(at(30), other.address, 32), 30, words);
  thenAdvance(cu.MemcpyDtoDAsync(at(40), other.address, 32, nullptr), 40, words);
  thenAdvance(cu.Memcpy(at(50), reinterpret_cast<CUdeviceptr>(words.data()), 32), 50, words);
  thenAdvance(cu.MemcpyAsync(at(60), other.address, 32, nullptr), 60, words);
  thenAdvance(cu.MemcpyPeer(at(70), client.context, other.address, client.context, 32), 70, words);
  thenAdvance(cu.MemsetD8(at(80), 1, 32), 80, Words(8, 0x01010101));
  thenAdvance(cu.MemsetD16Async(at(90), 2, 16, nullptr), 90, Words(8, 0x00020002));
  thenAdvance(cu.StreamWriteValue32(nullptr, at(100), 4, 0), 100, {4});
  thenAdvance(cu.MemsetD32(at(1016), 3, 8), 1016, Words(8, 3));
  verify(data);
}

void pitchedMemory(Client& client) {
  CUdeviceptr address = 0;
  size_t pitch = 0;
  ok(cu.MemAllocPitch(&address, &pitch, 500, 8, 4));
  skipUnless(pitch == 512, "a pitch of 512 bytes");
  Tracked data = trackAt(address);
  const Words column = pattern(2, 4);
  const auto thenAdvance = [&](size_t x, size_t firstRow, const Words& written) {
    for (size_t row = 0; row < 4; ++row) data.expected[(firstRow + row) * 128 + x] = written[row];
    client.advance(data);
  };
  const auto columnCopy = [&](auto copy) {
    copy.srcHost = column.data();
    copy.srcPitch = copy.WidthInBytes = kWord;
    copy.dstDevice = address;
    copy.dstPitch = pitch;
    return copy;
  };
  client.advance(data);
  ok(cu.MemsetD2D32(address + kWord, pitch, 5, 1, 4));
  thenAdvance(1, 0, Words(4, 5));
  const auto flat = columnCopy(CUDA_MEMCPY2D{.srcMemoryType = CU_MEMORYTYPE_HOST,
                                             .dstXInBytes = 8,
                                             .dstY = 3,
                                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                             .Height = 4});
  ok(cu.Memcpy2D(&flat));
  thenAdvance(2, 3, column);
  const auto deep = columnCopy(CUDA_MEMCPY3D{.srcMemoryType = CU_MEMORYTYPE_HOST,
                                             .srcHeight = 2,
                                             .dstXInBytes = 12,
                                             .dstZ = 2,
                                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                             .dstHeight = 2,
                                             .Height = 2,
                                             .Depth = 2});
  ok(cu.Memcpy3DAsync(&deep, nullptr));
  thenAdvance(3, 4, column);
  verify(data);
}

void pinnedCopies(Client& client) {
  CUstream stream = createStream();
  void* pinned = nullptr;
  ok(cu.MemHostAlloc(&pinned, kBytes, 0));
  Words registered(kCount);
  ok(cu.MemHostRegister(registered.data(), kBytes, 0));
  Tracked data = track();
  for (uint32_t* host : {static_cast<uint32_t*>(pinned), registered.data()}) {
    std::ranges::copy(data.expected = pattern(2), host);
    ok(cu.MemcpyHtoDAsync(data.address, host, kBytes, stream));
    client.advance(data, stream);
    ok(cu.MemcpyDtoHAsync(host, data.address, kBytes, stream));
    ok(cu.StreamSynchronize(stream));
    require(Words(host, host + kCount) == data.expected, "the right results");
  }
  ok(cu.MemHostUnregister(registered.data()));
  ok(cu.MemFreeHost(pinned));
}

/// The host and a kernel take turns on memory that both can reach.
void shareWithHost(Client& client, uint32_t* host, CUdeviceptr address) {
  Tracked data{address};
  for (uint32_t round = 0; round < 2; ++round) {
    std::ranges::copy(data.expected = pattern(round), host);
    client.advance(data);
    ok(cu.CtxSynchronize());
    require(Words(host, host + kCount) == data.expected, "the right results");
  }
}

void mappedMemory(Client& client) {
  void* host = nullptr;
  CUdeviceptr address = 0;
  ok(cu.MemHostAlloc(&host, kBytes, CU_MEMHOSTALLOC_DEVICEMAP));
  ok(cu.MemHostGetDevicePointer(&address, host, 0));
  shareWithHost(client, static_cast<uint32_t*>(host), address);
}

/// A small launch must not cost a copy of it.
void largeMappedMemory(Client& client) {
  void* host = nullptr;
  CUdeviceptr address = 0;
  ok(cu.MemHostAlloc(&host, size_t{17} << 20, CU_MEMHOSTALLOC_DEVICEMAP));
  ok(cu.MemHostGetDevicePointer(&address, host, 0));
  shareWithHost(client, static_cast<uint32_t*>(host), address);
}

/// The host fills one part while a launch has another, and launches on it without a wait.
void mappedMemoryInParts(Client& client) {
  constexpr uint32_t kParts = 3;
  void* memory = nullptr;
  CUdeviceptr address = 0;
  ok(cu.MemHostAlloc(&memory, kParts * kBytes, CU_MEMHOSTALLOC_DEVICEMAP));
  ok(cu.MemHostGetDevicePointer(&address, memory, 0));
  auto* host = static_cast<uint32_t*>(memory);
  Words expected;
  for (uint32_t part = 0; part < kParts; ++part) {
    Tracked data{address + part * kBytes, pattern(part)};
    std::ranges::copy(data.expected, host + expected.size());
    client.advance(data);
    expected.insert(expected.end(), data.expected.begin(), data.expected.end());
  }
  ok(cu.CtxSynchronize());
  require(std::equal(expected.begin(), expected.end(), host), "the right results");
}

/// Each word must be advanced once, though no argument shows where it lies.
void mappedMemoryBehindPointer(Client& client) {
  void* host = nullptr;
  ok(cu.MemHostAlloc(&host, kBytes, CU_MEMHOSTALLOC_DEVICEMAP));
  Tracked row{0, pattern(1)};
  std::ranges::copy(row.expected, static_cast<uint32_t*>(host));
  ok(cu.MemHostGetDevicePointer(&row.address, host, 0));
  const CUdeviceptr table = allocate(sizeof row.address);
  ok(cu.MemcpyHtoD(table, &row.address, sizeof row.address));
  launch(client.kernel("advanceRows"), {}, table, 1U);
  advanceOnHost(row.expected);
  ok(cu.CtxSynchronize());
  require(std::equal(row.expected.begin(), row.expected.end(), static_cast<uint32_t*>(host)),
          "the right results");
}

void managedMemory(Client& client) {
  char name[64];
  ok(cu.DeviceGetName(name, sizeof name, client.device));
  skipUnless(std::string(name).starts_with("Fake"),
             "the fake driver: page migration is not safe on every shared or virtual GPU");
  CUdeviceptr address = 0;
  ok(cu.MemAllocManaged(&address, kBytes, CU_MEM_ATTACH_GLOBAL));
  shareWithHost(client, pointerTo(address), address);
}

void ownMapping(Client& client) {
  const CUmemLocation device{CU_MEM_LOCATION_TYPE_DEVICE, client.device};
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
  const CUmemAccessDesc access{device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t bytes = 0;
  CUdeviceptr address = 0;
  CUmemGenericAllocationHandle handle = 0;
  ok(cu.MemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  ok(cu.MemAddressReserve(&address, bytes, 0, 0, 0));
  ok(cu.MemCreate(&handle, bytes, &properties, 0));
  ok(cu.MemMap(address, bytes, 0, handle, 0));
  ok(cu.MemSetAccess(address, bytes, &access, 1));
  advanceTwice(client, address);
}

}  // namespace

Scenarios memoryScenarios() {
  return {{"OverwrittenByKernel", overwrittenByKernel},
          {"AliasedArguments", aliasedArguments},
          {"PointersInStruct", pointersInStruct},
          {"PointersInMemory", pointersInMemory},
          {"InteriorPointers", interiorPointers},
          {"Pool", pool},
          {"ReusedAddresses", reusedAddresses},
          {"AsyncAllocation", asyncAllocation},
          {"AddressQueries", addressQueries},
          {"Variables", variables},
          {"PointersToVariables", pointersToVariables},
          {"WritesCopiesAndFills", writesCopiesAndFills},
          {"PitchedMemory", pitchedMemory},
          {"PinnedCopies", pinnedCopies},
          {"MappedMemory", mappedMemory},
          {"LargeMappedMemory", largeMappedMemory},
          {"MappedMemoryInParts", mappedMemoryInParts},
          {"MappedMemoryBehindPointer", mappedMemoryBehindPointer},
          {"ManagedMemory", managedMemory},
          {"OwnMapping", ownMapping}};
}

}  // namespace client
