#include "cuda/client/client.h"

#include <cstdio>
#include <filesystem>
#include <fstream>

#include <dlfcn.h>

namespace client {

void require(bool condition, const std::string& what, Where where) {
  if (condition) return;
  std::fprintf(stderr, "%s:%u: expected %s\n", where.file_name(), where.line(), what.c_str());
  std::exit(1);
}

void ok(CUresult result, Where where) {
  require(result == CUDA_SUCCESS, "success, not error " + std::to_string(result), where);
}

void skipUnless(bool present, const std::string& feature) {
  if (present) return;
  say("this needs " + feature);
  std::exit(77);
}

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

std::string builtPath(const std::string& name) {
  if (const char* cubins =
          std::getenv("CLIENT_CUBINS")) {  // NOLINT(concurrency-mt-unsafe): never set
    const std::filesystem::path cubin = std::filesystem::path(cubins) / name;
    if (std::filesystem::exists(cubin)) return cubin;
  }
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / "cuda-files" / name;
}

std::string contentsOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  require(file.good(), path);
  return {std::istreambuf_iterator<char>(file), {}};
}

void* exportedSymbol(const char* symbol) {
  void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol);
  skipUnless(function != nullptr, symbol);
  return function;
}

Words pattern(uint32_t seed, size_t count) {
  Words words(count);
  for (uint32_t index = 0; index < count; ++index)
    words[index] = (index + seed * 7919) * 2654435761U;
  return words;
}

void advanceOnHost(Words& words, size_t first) {
  for (uint32_t index = 0; index < kCount; ++index) {
    words[first + index] = words[first + index] * 3 + index;
  }
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address = 0;
  ok(cu.MemAlloc(&address, bytes));
  return address;
}

Tracked track(Words contents) {
  const CUdeviceptr address = allocate(contents.size() * kWord);
  return trackAt(address, std::move(contents));
}

Tracked trackAt(CUdeviceptr address, Words contents) {
  ok(cu.MemcpyHtoD(address, contents.data(), contents.size() * kWord));
  // The copy may return early, and other streams do not wait for it.
  ok(cu.StreamSynchronize(nullptr));
  return {address, std::move(contents)};
}

Words read(CUdeviceptr address, size_t count) {
  Words words(count);
  ok(cu.MemcpyDtoH(words.data(), address, count * kWord));
  return words;
}

void verify(const Tracked& data, Where where) {
  require(read(data.address, data.expected.size()) == data.expected, "the right results", where);
}

size_t freeBytes() {
  size_t free = 0;
  size_t total = 0;
  ok(exported<decltype(&cuMemGetInfo)>("cuMemGetInfo_v2")(&free, &total));
  return free;
}

CUstream createStream(unsigned flags) {
  CUstream stream = nullptr;
  ok(cu.StreamCreate(&stream, flags));
  return stream;
}

CUevent record(CUstream stream) {
  CUevent event = nullptr;
  ok(cu.EventCreate(&event, 0));
  ok(cu.EventRecord(event, stream));
  return event;
}

CUmodule loadModule(const void* image) {
  CUmodule module = nullptr;
  ok(cu.ModuleLoadData(&module, image));
  return module;
}

CUfunction functionIn(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  ok(cu.ModuleGetFunction(&function, module, name));
  return function;
}

CUfunction loadAdvance(const std::string& file) {
  return functionIn(loadModule(contentsOf(builtPath(file)).c_str()), "advance");
}

CUdeviceptr reserveGranules(size_t count) {
  CUdeviceptr address = 0;
  ok(cu.MemAddressReserve(&address, count * kGranule, 0, 0, 0));
  return address;
}

void mapAt(const Client& client, CUdeviceptr address) {
  const CUmemAllocationProp where{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, client.device}};
  const CUmemAccessDesc access{where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory = 0;
  ok(cu.MemCreate(&memory, kGranule, &where, 0));
  ok(cu.MemMap(address, kGranule, 0, memory, 0));
  ok(cu.MemSetAccess(address, kGranule, &access, 1));
}

std::function<void()> asGraph(const std::function<void(CUstream)>& enqueue) {
  CUstream stream = createStream(CU_STREAM_DEFAULT);
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  ok(cu.StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  enqueue(stream);
  ok(cu.StreamEndCapture(stream, &graph));
  ok(cu.GraphInstantiateWithFlags(&executable, graph, 0));
  return [=] { ok(cu.GraphLaunch(executable, stream)); };
}

void advanceWith(CUfunction advance, Tracked& data, CUstream stream) {
  launch(advance, {stream}, data.address);
  advanceOnHost(data.expected);
}

Client::Client(std::vector<std::string> scenarioArguments)
    : arguments(std::move(scenarioArguments)) {
  skipUnless(cu.Init(0) == CUDA_SUCCESS, "a CUDA device");
  ok(cu.DeviceGet(&device, 0));
  skipUnless(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 8,
             "compute capability 8.0");
  ok(cu.DevicePrimaryCtxRetain(&context, device));
  ok(cu.CtxSetCurrent(context));
  advanceKernel = loadAdvance();
}

int Client::attribute(CUdevice_attribute key) const {
  int value = 0;
  ok(cu.DeviceGetAttribute(&value, key, device));
  return value;
}

void Client::skipUnlessOnGpu() const {
  std::string name(64, '\0');
  ok(cu.DeviceGetName(name.data(), static_cast<int>(name.size()), device));
  skipUnless(name.starts_with("NVIDIA"), "a real GPU");
}

CUmodule Client::module() {
  if (module_ == nullptr) module_ = loadModule(contentsOf(builtPath("kernels.ptx")).c_str());
  return module_;
}

}  // namespace client
