// Kernels that reach memory in ways which their parameters do not show.
#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "cuda/client/client.h"

namespace client {
namespace {

constexpr size_t kTableBytes = size_t{128} << 10;
// Far from both ends of the table.
constexpr size_t kPlace = kTableBytes / 2;

CUfunction kernelIn(const char* file, const char* name) {
  return functionIn(loadModule(contentsOf(builtPath(file)).c_str()), name);
}

CUdeviceptr addressFor(const std::string& memory) {
  void* host = nullptr;
  if (memory == "Device") return allocate(kBytes);
  if (memory == "Mapping") return reserveGranules(4);
  ok(cu.MemHostAlloc(&host, kBytes, CU_MEMHOSTALLOC_DEVICEMAP));
  return reinterpret_cast<CUdeviceptr>(host);
}

void store(Client& client, const std::string& way, CUdeviceptr table, size_t offset,
           CUdeviceptr address) {
  const std::array halves{static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32)};
  for (size_t half = 0; half < 2; ++half) {
    const CUdeviceptr place = table + offset + half * kWord;
    if (way == "Halves") ok(cu.MemcpyHtoD(place, &halves.at(half), kWord));
    if (way == "Fills") ok(cu.MemsetD32(place, halves.at(half), 1));
    if (way == "WriteValue") ok(cu.StreamWriteValue32(nullptr, place, halves.at(half), 0));
  }
  if (way == "ByKernel") launch(client.kernel("publish"), {}, table + offset, address);
  if (way == "Lone" || way == "InGraph" || way == "BeforeMapping") {
    std::vector<char> all(kTableBytes);
    std::memcpy(&all[offset], &address, sizeof address);
    ok(cu.MemcpyHtoD(table, all.data(), all.size()));
  }
  if (way == "Unaligned") ok(cu.MemcpyHtoD(table + offset, &address, sizeof address));
}

void advanceByParameter(const std::string& way, Tracked& data) {
  CUfunction kernel = kernelIn("machine_code.ptx", "advancePacked");
  const uint32_t offset = way == "UnalignedParameter" ? 3 : 8;
  const uint64_t tag = way == "TaggedParameter" ? uint64_t{0xbeef} << 48 : 0;
  std::array<char, 16> packed{};
  for (int round = 0; round < 3; ++round) launch(kernel, {}, packed, offset, uint64_t{0});
  read(data.address);
  const uint64_t word = data.address ^ tag;
  std::memcpy(&packed.at(offset), &word, sizeof word);
  launch(kernel, {}, packed, offset, tag);
  advanceOnHost(data.expected);
}

// The kernel's first launches get an ordinary table of other data.
void hiddenAddress(Client& client) {
  const std::string& way = client.arguments.at(0);
  CUfunction kernel = kernelIn("machine_code.ptx", "advanceThrough");
  const CUdeviceptr table = allocate(kTableBytes);
  const CUdeviceptr place = table + kPlace + (way == "Unaligned" ? 3 : 0);
  const CUdeviceptr address = addressFor(client.arguments.at(1));
  const Tracked other = track();
  ok(cu.MemsetD8(table, 0, kTableBytes));
  const std::array rows{other.address, other.address};
  ok(cu.MemcpyHtoD(table + kPlace, rows.data(), sizeof rows));
  const auto twice = [&](CUstream stream, CUdeviceptr from) {
    for (int round = 0; round < 2; ++round) launch(kernel, {stream}, from, uint64_t{0});
  };
  const std::function<void()> inGraph =
      way == "InGraph" ? asGraph([&](CUstream stream) { twice(stream, place); }) : nullptr;
  for (int round = 0; round < 4; ++round) inGraph ? inGraph() : twice(nullptr, table + kPlace);
  read(other.address);
  ok(cu.MemsetD8(table, 0, kTableBytes));

  Tracked data{address, pattern(3)};
  if (way != "BeforeMapping") ok(cu.Memcpy(address, CUdeviceptr(data.expected.data()), kBytes));
  if (way.ends_with("Parameter")) {
    advanceByParameter(way, data);
  } else {
    store(client, way, table, place - table, address);
    if (way == "BeforeMapping") {
      twice(nullptr, track({uint32_t(other.address), uint32_t(other.address >> 32)}).address);
      mapAt(client, address);
      data = trackAt(address, data.expected);
    }
    inGraph ? inGraph() : twice(nullptr, place);
    for (int round = 0; round < 2; ++round) advanceOnHost(data.expected);
  }
  ok(cu.CtxSynchronize());
  Words found(kCount);
  ok(cu.Memcpy(CUdeviceptr(found.data()), address, kBytes));
  say(found == data.expected ? "right" : "wrong");
}

void distanceInMemory(Client& /*client*/) {
  CUfunction kernel = kernelIn("machine_code.ptx", "advanceAtLoadedDistance");
  Tracked data = track();
  // It keeps the data out of the kernel's reach.
  allocate(kGranule * 8);
  const CUdeviceptr base = allocate(kGranule * 8);
  const int64_t distance = static_cast<int64_t>(data.address - base) / int64_t{kWord};
  ok(cu.MemcpyHtoD(base, &distance, sizeof distance));
  for (int round = 0; round < 3; ++round) {
    launch(kernel, {}, base);
    advanceOnHost(data.expected);
  }
  verify(data);
}

// After its trials the kernel gets an encoded address, and only what follows from its data is read.
void lateEncodedAddress(Client& client) {
  // A second argument adds so many mebibytes to the program's memory.
  if (client.arguments.size() > 1) {
    client.skipUnlessOnGpu();
    allocate(std::stoul(client.arguments[1]) << 20);
  }
  constexpr uint64_t kKey = 0x5555'5555'5555'5555;
  CUfunction kernel = kernelIn("machine_code.ptx", "advanceThrough");
  CUfunction copy = kernelIn("machine_code.ptx", "copyThrough");
  const auto tableOf = [](uint64_t word) {
    return track({uint32_t(word), uint32_t(word >> 32)}).address;
  };
  Tracked data{addressFor(client.arguments.at(0)), pattern(3)};
  ok(cu.Memcpy(data.address, CUdeviceptr(data.expected.data()), kBytes));
  const Tracked out = track();
  const CUdeviceptr plain = tableOf(track().address);
  const CUdeviceptr encoded = tableOf(data.address ^ kKey);
  for (int round = 0; round < 3; ++round) launch(kernel, {}, plain, uint64_t{0});
  launch(kernel, {}, encoded, kKey);
  launch(copy, {}, out.address, encoded, kKey);
  advanceOnHost(data.expected);
  say(read(out.address) == data.expected ? "right" : "wrong");
}

// It prints the variable and the number of launches, and reads first what its argument names.
void lateVariable(Client& client) {
  CUmodule module = loadModule(contentsOf(builtPath("counting.ptx")).c_str());
  CUfunction kernel = functionIn(module, "addCount");
  CUdeviceptr variable = 0;
  ok(cu.ModuleGetGlobal(&variable, nullptr, module, "count"));
  const Tracked data = track(Words(1));
  for (uint32_t round = 0; round < 26; ++round) {
    if (round == 20) read(data.address, 1);
    launch(kernel, {}, data.address, round < 23 ? 0U : 1U);
  }
  if (client.arguments.at(0) == "data") read(data.address, 1);
  const uint32_t count = read(variable, 1)[0];
  say(std::to_string(count) + " " + std::to_string(read(data.address, 1)[0]));
}

void byteVariable(Client& /*client*/) {
  CUmodule module = loadModule(contentsOf(builtPath("flag.ptx")).c_str());
  for (int round = 0; round < 21; ++round) launch(functionIn(module, "toggle"), {});
  CUdeviceptr variable = 0;
  bool isOdd = false;
  ok(cu.ModuleGetGlobal(&variable, nullptr, module, "isOdd"));
  ok(cu.MemcpyDtoH(&isOdd, variable, sizeof isOdd));
  say(isOdd ? "right" : "wrong");
}

// After the kernel's trials, a constant gets an address in a way that shows no data to the host.
void addressInConstant(Client& client) {
  const std::string& way = client.arguments.at(0);
  CUmodule module = loadModule(contentsOf(builtPath("watched.ptx")).c_str());
  CUdeviceptr constant = 0;
  ok(cu.ModuleGetGlobal(&constant, nullptr, module, "target"));
  const Tracked launches = track(Words(1));
  Tracked data = track();
  const Tracked table = track({uint32_t(data.address), uint32_t(data.address >> 32)});
  const auto step = [&] {
    launch(functionIn(module, "advanceTarget"), {}, launches.address);
    ok(cu.CtxSynchronize());
  };
  for (int round = 0; round < 4; ++round) step();
  const auto copy = [&](CUstream stream) {
    ok(cu.MemcpyDtoDAsync(constant, table.address, sizeof constant, stream));
  };
  if (way == "Graph") asGraph(copy)();
  if (way == "Copy") copy(nullptr);
  store(client, way, constant, 0, data.address);
  // A watch draws only some of the launches that are this short.
  for (int round = 0; round < 100; ++round) {
    step();
    advanceOnHost(data.expected);
  }
  say(read(data.address) == data.expected ? "right" : "wrong");
}

// The table has the address before kernels can use it.
void registeredLater(Client& /*client*/) {
  alignas(4096) static std::array<uint32_t, kCount> host{};
  CUfunction kernel = kernelIn("machine_code.ptx", "advanceThrough");
  const auto tableOf = [](CUdeviceptr address) {
    return track({uint32_t(address), uint32_t(address >> 32)}).address;
  };
  const CUdeviceptr table = tableOf(CUdeviceptr(host.data()));
  const CUdeviceptr other = tableOf(track().address);
  for (int round = 0; round < 4; ++round) launch(kernel, {}, other, uint64_t{0});
  ok(cu.MemHostRegister(host.data(), kBytes, CU_MEMHOSTREGISTER_DEVICEMAP));
  CUdeviceptr onDevice = 0;
  ok(cu.MemHostGetDevicePointer(&onDevice, host.data(), 0));
  skipUnless(onDevice == CUdeviceptr(host.data()), "the host's own addresses for its memory");
  launch(kernel, {}, table, uint64_t{0});
  ok(cu.CtxSynchronize());
  Words expected(kCount);
  advanceOnHost(expected);
  say(std::ranges::equal(host, expected) ? "right" : "wrong");
}

// The kernel finds its data by their distance from another allocation.
void distanceAsParameter(Client& client) {
  CUfunction kernel = kernelIn("watched.ptx", "advanceAtDistance");
  const CUdeviceptr address = addressFor(client.arguments.at(0));
  const CUdeviceptr base = allocate(kBytes);
  Words expected = pattern(3);
  ok(cu.Memcpy(address, CUdeviceptr(expected.data()), kBytes));
  for (int round = 0; round < 6; ++round) {
    launch(kernel, {}, base, static_cast<int64_t>(address - base) / int64_t{kWord});
    ok(cu.CtxSynchronize());
    advanceOnHost(expected);
  }
  Words found(kCount);
  ok(cu.Memcpy(CUdeviceptr(found.data()), address, kBytes));
  say(found == expected ? "right" : "wrong");
}

// A table of addresses is overwritten in part, and copied to other alignments.
void piecesOfAddresses(Client& /*client*/) {
  const Tracked data = track();
  const std::array rows{data.address, data.address, data.address, data.address};
  const CUdeviceptr table = allocate(kBytes);
  ok(cu.MemsetD8(table, 0, kBytes));
  ok(cu.MemcpyHtoD(table, rows.data(), sizeof rows));
  launch(kernelIn("machine_code.ptx", "advanceThrough"), {}, table, uint64_t{0});
  std::vector<char> expected(kBytes);
  std::memcpy(expected.data(), rows.data(), sizeof rows);
  for (size_t shift = 1; shift < 8; ++shift) {
    ok(cu.MemcpyDtoD(table + 65 * shift, table, sizeof rows));
    std::memcpy(&expected[65 * shift], rows.data(), sizeof rows);
  }
  ok(cu.MemsetD8(table, 1, 5));
  std::fill_n(expected.begin(), 5, 1);
  say(std::memcmp(read(table).data(), expected.data(), kBytes) == 0 ? "right" : "wrong");
}

}  // namespace

Scenarios hiddenStateScenarios() {
  return {{"HiddenAddress", hiddenAddress},
          {"DistanceInMemory", distanceInMemory},
          {"LateEncodedAddress", lateEncodedAddress},
          {"LateVariable", lateVariable},
          {"ByteVariable", byteVariable},
          {"AddressInConstant", addressInConstant},
          {"RegisteredLater", registeredLater},
          {"DistanceAsParameter", distanceAsParameter},
          {"PiecesOfAddresses", piecesOfAddresses}};
}

}  // namespace client
