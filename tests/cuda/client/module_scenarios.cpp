// Ways to load code.
#include <fstream>

#include "cuda/client/client.h"

namespace client {
namespace {

void advanceOnce(CUfunction advance) {
  Tracked data = track();
  advanceWith(advance, data);
  verify(data);
}

void fatbins(Client&) {
  for (const std::string compression : {"plain", "lz4", "zstd"}) {
    advanceOnce(loadAdvance("advance." + compression + ".fatbin"));
  }
}

void otherLoaders(Client&) {
  const std::string path = builtPath("advance.zstd.fatbin");
  const std::string fatbin = contentsOf(path);
  CUmodule modules[3];
  ok(cu.ModuleLoad(&modules[0], path.c_str()));
  ok(cu.ModuleLoadDataEx(&modules[1], fatbin.data(), 0, nullptr, nullptr));
  ok(cu.ModuleLoadFatBinary(&modules[2], fatbin.data()));
  for (CUmodule module : modules) advanceOnce(functionIn(module, "advance"));
}

CUlibrary loadLibrary(const void* image) {
  CUlibrary library = nullptr;
  ok(cu.LibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

CUkernel kernelIn(CUlibrary library, const char* name) {
  CUkernel kernel = nullptr;
  ok(cu.LibraryGetKernel(&kernel, library, name));
  return kernel;
}

/// Loads as the CUDA runtime does, and reaches the kernel in three ways.
void library(Client&) {
  const std::string fatbin = contentsOf(builtPath("advance.zstd.fatbin"));
  const struct {
    uint32_t magic;
    uint32_t version;
    const void* data;
    const void* unused;
  } wrapper{0x466243B1, 1, fatbin.data(), nullptr};
  CUlibrary loaded = loadLibrary(&wrapper);
  CUkernel kernel = kernelIn(loaded, "advance");
  advanceOnce(reinterpret_cast<CUfunction>(kernel));
  CUfunction function = nullptr;
  ok(cu.KernelGetFunction(&function, kernel));
  advanceOnce(function);
  CUmodule module = nullptr;
  ok(cu.LibraryGetModule(&module, loaded));
  advanceOnce(functionIn(module, "advance"));
  ok(cu.LibraryUnload(loaded));
}

void libraryVariables(Client&) {
  // The driver has its own copy once the call returns.
  CUlibrary loaded = loadLibrary(contentsOf(builtPath("kernels.ptx")).c_str());
  const Tracked ones = track(Words(kCount, 1));
  Tracked totals;
  ok(cu.LibraryGetGlobal(&totals.address, nullptr, loaded, "totals"));
  for (uint32_t round = 0; round < 2; ++round) {
    totals = trackAt(totals.address, pattern(round));
    launch(reinterpret_cast<CUfunction>(kernelIn(loaded, "accumulate")), {}, ones.address);
    for (uint32_t index = 0; index < kCount; ++index) {
      totals.expected[index] += Words{2, 3, 5, 7}[index % 4];
    }
    verify(totals);
  }
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  require(text.find(from) != std::string::npos, from + " in the PTX");
  return text.replace(text.find(from), from.size(), to);
}

/// Each module has another kernel of the same name, perhaps under the same handles.
void reloadedModule(Client&) {
  const std::string ptx = contentsOf(builtPath("advance.ptx"));
  Tracked data = track();
  for (const uint32_t factor : {5, 7}) {
    CUmodule module =
        loadModule(replaced(ptx, ", 3, ", ", " + std::to_string(factor) + ", ").c_str());
    launch(functionIn(module, "advance"), {}, data.address);
    for (uint32_t index = 0; index < kCount; ++index) {
      data.expected[index] = data.expected[index] * factor + index;
    }
    ok(cu.CtxSynchronize());
    ok(cu.ModuleUnload(module));
  }
  verify(data);
}

void linkedModules(Client&) {
  std::string caller = contentsOf(builtPath("linked_caller.ptx"));
  CUlinkState link = nullptr;
  void* cubin = nullptr;
  size_t bytes = 0;
  ok(cu.LinkCreate(0, nullptr, nullptr, &link));
  ok(cu.LinkAddData(link, CU_JIT_INPUT_PTX, caller.data(), caller.size() + 1, "caller", 0, nullptr,
                    nullptr));
  ok(exported<decltype(&cuLinkAddFile)>("cuLinkAddFile_v2")(
      link, CU_JIT_INPUT_PTX, builtPath("linked_callee.ptx").c_str(), 0, nullptr, nullptr));
  ok(cu.LinkComplete(link, &cubin, &bytes));
  CUmodule module = loadModule(cubin);
  ok(cu.LinkDestroy(link));
  advanceOnce(functionIn(module, "linked"));
}

CUfunction rareKernel(const char* name) {
  return functionIn(loadModule(contentsOf(builtPath("rare_forms.ptx")).c_str()), name);
}

void rareForms(Client&) {
  for (const char* name : {"vectorRegisters", "wideStores", "stackMemory"})
    advanceOnce(rareKernel(name));
}

void variablesInFunction(Client&) {
  CUfunction kernel = rareKernel("ownVariables");
  Tracked data = track();
  for (uint32_t before = 0; before < 3; ++before) {
    advanceWith(kernel, data);
    for (uint32_t& word : data.expected) word += before;
  }
  verify(data);
}

/// Prepares for CubinOnly, in a process of its own so that nobody there has seen the PTX.
void writeCubin(Client& client) {
  std::string ptx =
      contentsOf(builtPath(client.arguments.size() > 1 ? client.arguments[1] : "advance.ptx"));
  CUlinkState link = nullptr;
  void* cubin = nullptr;
  size_t bytes = 0;
  ok(cu.LinkCreate(0, nullptr, nullptr, &link));
  ok(cu.LinkAddData(link, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "advance", 0, nullptr,
                    nullptr));
  ok(cu.LinkComplete(link, &cubin, &bytes));
  std::ofstream(client.arguments.at(0), std::ios::binary)
      .write(static_cast<const char*>(cubin), static_cast<std::streamsize>(bytes));
  ok(cu.LinkDestroy(link));
}

void cubinOnly(Client& client) {
  Tracked data = track();
  client.advance(data);
  advanceWith(functionIn(loadModule(contentsOf(client.arguments.at(0)).data()), "advance"), data);
  client.advance(data);
  verify(data);
}

/// Prints the driver's answers.
void damagedPtx(Client& client) {
  const std::string ptx = contentsOf(builtPath("advance.ptx"));
  for (const std::string& damaged :
       {ptx.substr(0, ptx.size() - 20), replaced(ptx, "ld.param", "ld param"),
        replaced(ptx, ".version ", ".version 9"), std::string("no code at all")}) {
    CUmodule module = nullptr;
    const CUresult result = cu.ModuleLoadData(&module, damaged.c_str());
    require(result != CUDA_SUCCESS, "an error");
    say(std::to_string(result));
  }
  advanceOnce(client.advanceKernel);
}

}  // namespace

Scenarios moduleScenarios() {
  return {{"Fatbins", fatbins},
          {"OtherLoaders", otherLoaders},
          {"Library", library},
          {"LibraryVariables", libraryVariables},
          {"ReloadedModule", reloadedModule},
          {"LinkedModules", linkedModules},
          {"RareForms", rareForms},
          {"VariablesInFunction", variablesInFunction},
          {"WriteCubin", writeCubin},
          {"CubinOnly", cubinOnly},
          {"DamagedPtx", damagedPtx}};
}

}  // namespace client
