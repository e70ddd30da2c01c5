// CUDA's IPC for memory in the heap, for which the driver gives no handle. The handle names a
// socket of the exporting process, which hands the memory's file descriptor to processes of its own
// user.
#include <cstring>
#include <random>
#include <thread>

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "intercept/cuda/program_memory.h"
#include "support/descriptor_passing.h"
#include "support/text.h"

namespace twofold::cuda {
namespace {

struct Handle {
  static constexpr std::array<char, 8> kMagic{'t', 'w', 'o', 'f', 'o', 'l', 'd', '1'};

  std::array<char, 8> magic = kMagic;
  uint64_t server = 0;
  /// Random, so that only those who were given the handle can ask for the memory.
  uint64_t key = 0;
  /// Of the physical memory that holds the allocation, and of the allocation in it.
  uint64_t bytes = 0;
  uint64_t offset = 0;
  std::array<uint64_t, 3> unused{};
};

struct Exported {
  std::weak_ptr<Allocation> allocation;
  CUdeviceptr address = 0;
  Handle handle;
};

struct Imported {
  uint64_t key = 0;
  ByteRange addresses;
  size_t opens = 0;
};

// The interceptor's lock guards them.
struct Tables {
  int process = 0;
  uint64_t server = 0;
  std::vector<Exported> exported;
  std::map<CUdeviceptr, Imported> imported;
};

Tables& tables() {
  static auto* all = new Tables;
  return *all;
}

uint64_t randomNumber() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

FileDescriptor socketFor(uint64_t server, int (*join)(int, const sockaddr*, socklen_t)) {
  const timeval patience{.tv_sec = 30};
  sockaddr_un name{.sun_family = AF_UNIX};
  formatted("twofold-ipc-{:x}", server).copy(&name.sun_path[1], sizeof name.sun_path - 1);
  FileDescriptor end(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  setsockopt(end.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  const bool isJoined = join(end.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0;
  return isJoined ? std::move(end) : FileDescriptor();
}

void answer(const FileDescriptor& connection) try {
  ucred peer{};
  socklen_t size = sizeof peer;
  uint64_t key = 0;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != geteuid() && peer.uid != 0) ||
      recv(connection.get(), &key, sizeof key, 0) != sizeof key) {
    return;
  }
  const Locked state;
  for (const Exported& one : tables().exported) {
    if (one.handle.key != key || one.allocation.expired()) continue;
    std::array<char, 1> done{};
    sendDescriptor(connection, done, state->memory.heap()->exportAround(one.address).file.get());
  }
} catch (const DriverError&) {
  // The other process gets no descriptor, and so an error.
  return;
}

bool startServer() {
  Tables& own = tables();
  if (own.process == getpid()) return true;
  const uint64_t server = randomNumber();
  FileDescriptor listener = socketFor(server, bind);
  if (!listener || listen(listener.get(), SOMAXCONN) != 0) return false;
  std::thread([listener = std::move(listener)] {
    while (true) {
      const FileDescriptor connection(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (connection) answer(connection);
      if (!connection && errno != EINTR && errno != EAGAIN && errno != ECONNABORTED) return;
    }
  }).detach();
  own = {getpid(), server, {}, own.imported};
  return true;
}

CUresult getHandle(Next<PFN_cuIpcGetMemHandle_v4010> next, CUipcMemHandle* handle,
                   CUdeviceptr address) try {
  const Locked state;
  const MemoryEntry* found =
      state->memory.isInHeap(address) ? state->memory.holding(address) : nullptr;
  if (state->watch) shareWithOthers(*state, {address, 1});
  if (!found || found->isMapping || !handle) return next(handle, address);
  const MemoryEntry entry = *found;
  if (!startServer()) return CUDA_ERROR_OPERATING_SYSTEM;
  shareWithOthers(*state, entry.addresses());
  std::vector<Exported>& exported = tables().exported;
  std::erase_if(exported, [](const Exported& one) { return one.allocation.expired(); });
  auto row = std::ranges::find(exported, entry.address(), &Exported::address);
  if (row == exported.end()) {
    const ByteRange around = state->memory.heap()->exportAround(entry.address()).addresses;
    const Handle added{.server = tables().server,
                       .key = randomNumber(),
                       .bytes = around.size,
                       .offset = entry.address() - around.offset};
    row = exported.insert(row, {entry.allocation, entry.address(), added});
  }
  *handle = std::bit_cast<CUipcMemHandle>(row->handle);
  return CUDA_SUCCESS;
} catch (const DriverError&) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult import(const Api& api, const Handle& handle, CUdeviceptr& base) {
  CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (const CUresult status = api.cuCtxGetDevice(&access.location.id)) return status;
  const FileDescriptor connection = socketFor(handle.server, connect);
  send(connection.get(), &handle.key, sizeof handle.key, MSG_NOSIGNAL);
  std::array<char, 1> done{};
  const FileDescriptor file = receiveDescriptor(connection, done);
  if (!file) return CUDA_ERROR_INVALID_HANDLE;
  CUmemGenericAllocationHandle memory = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a descriptor as a pointer
  void* descriptor = reinterpret_cast<void*>(static_cast<uintptr_t>(file.get()));
  CUresult status = api.cuMemImportFromShareableHandle(&memory, descriptor,
                                                       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  if (status != CUDA_SUCCESS) return status;
  status = api.cuMemAddressReserve(&base, handle.bytes, 0, 0, 0);
  const bool isReserved = status == CUDA_SUCCESS;
  if (status == CUDA_SUCCESS) status = api.cuMemMap(base, handle.bytes, 0, memory, 0);
  if (status == CUDA_SUCCESS) status = api.cuMemSetAccess(base, handle.bytes, &access, 1);
  api.cuMemRelease(memory);
  if (status != CUDA_SUCCESS && isReserved) {
    api.cuMemUnmap(base, handle.bytes);
    api.cuMemAddressFree(base, handle.bytes);
  }
  return status;
}

constexpr auto kOpenHandle = [](auto next, CUdeviceptr* address, CUipcMemHandle given,
                                unsigned flags) {
  const auto handle = std::bit_cast<Handle>(given);
  const Locked state;
  if (handle.magic != Handle::kMagic || !address) {
    const CUresult status = whileUnlocked([&] { return next(address, given, flags); });
    if (status == CUDA_SUCCESS) noteOutsideAround(*state, *address);
    return status;
  }
  // The driver does not let a process open its own.
  if (handle.server == tables().server && tables().process == getpid())
    return CUDA_ERROR_INVALID_CONTEXT;
  auto& imported = tables().imported;
  auto row =
      std::ranges::find_if(imported, [&](auto& one) { return one.second.key == handle.key; });
  if (row == imported.end()) {
    CUdeviceptr base = 0;
    if (const CUresult status = whileUnlocked([&] { return import(state->api, handle, base); }))
      return status;
    state->memory.noteOutside({base, handle.bytes});
    row = imported.try_emplace(base + handle.offset, Imported{handle.key, {base, handle.bytes}})
              .first;
  }
  ++row->second.opens;
  *address = row->first;
  return CUDA_SUCCESS;
};

CUresult closeHandle(Next<PFN_cuIpcCloseMemHandle_v4010> next, CUdeviceptr address) {
  const Locked state;
  const auto row = tables().imported.find(address);
  if (row == tables().imported.end()) return whileUnlocked([&] { return next(address); });
  if (--row->second.opens != 0) return CUDA_SUCCESS;
  const ByteRange addresses = row->second.addresses;
  tables().imported.erase(row);
  const Api& api = state->api;
  const Unlocked unlocked;
  // As the driver's does, so that no kernel loses its memory.
  api.cuCtxSynchronize();
  const CUresult status = api.cuMemUnmap(addresses.offset, addresses.size);
  api.cuMemAddressFree(addresses.offset, addresses.size);
  return status;
}

}  // namespace

void hookSharing(Hooks& hooks) {
  hooks.on_cuIpcGetMemHandle = getHandle;
  hooks.on_cuIpcOpenMemHandle = kOpenHandle;
  hooks.on_cuIpcOpenMemHandle_v2 = kOpenHandle;
  hooks.on_cuIpcCloseMemHandle = closeHandle;
  // With either of these, the program is about to give memory to a network card.
  hooks.on_cuMemGetHandleForAddressRange = [](auto next, void* handle, CUdeviceptr address,
                                              size_t size, auto... kind) {
    shareWithOthers(*Locked(), {address, size});
    return next(handle, address, size, kind...);
  };
  hooks.on_cuPointerSetAttribute = [](auto next, const void* value, CUpointer_attribute attribute,
                                      CUdeviceptr address) {
    shareWithOthers(*Locked(), {address, 1});
    return next(value, attribute, address);
  };
}

}  // namespace twofold::cuda
