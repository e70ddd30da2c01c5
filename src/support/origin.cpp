#include "support/origin.h"

#include <array>
#include <climits>

#include <fcntl.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/files.h"
#include "support/text.h"
#include "support/utc_time.h"

namespace twofold {
namespace {

// As xxh128sum prints it. SHA-256 would hold up the start of a program of a gigabyte for seconds.
std::string hashOfFile(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return "";
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  std::vector<char> block(size_t{256} << 10);
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
    if (count < 0) return "";
    if (count == 0) break;
    XXH3_128bits_update(&state, block.data(), static_cast<size_t>(count));
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return formatted("xxh128:{:016x}{:016x}", hash.high64, hash.low64);
}

// Slurm comes last, because one of its tasks may start several ranks of another launcher.
std::optional<uint64_t> currentRank() {
  for (const char* name :
       {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const auto rank = parseUnsigned(environmentValue(name).value_or(""))) return rank;
  }
  return std::nullopt;
}

}  // namespace

const char* ownVersion() { return TWOFOLD_VERSION; }

Origin currentOrigin(const std::string& bundle) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return {utcNow(), host.data(), ownVersion(), describeBundle(bundle)};
}

std::optional<BundleRecord> describeBundle(const std::string& folder) {
  if (folder.empty()) return std::nullopt;
  std::error_code ignored;
  const std::filesystem::path path = std::filesystem::absolute(folder, ignored);
  return BundleRecord{path, hashOfFile(path / "SHA256SUMS")};
}

ProcessRecord currentProcess() {
  constexpr const char* kExecutable = "/proc/self/exe";
  // Never destroyed: programs use the device from their own exit handlers.
  static const auto& hash = *new std::string(hashOfFile(kExecutable));
  std::error_code ignored;
  return {.id = static_cast<uint32_t>(getpid()),
          .rank = currentRank(),
          .program = std::filesystem::read_symlink(kExecutable, ignored),
          .programHash = hash};
}

}  // namespace twofold
