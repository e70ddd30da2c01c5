#include "ptx/fatbin.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <elf.h>
#include <lz4.h>
#include <zstd.h>

#include "support/files.h"
#include "support/text.h"
#include "twofold/error.h"

namespace twofold::ptx {
namespace {

// NVIDIA does not document these layouts. The tests hold them against nvcc's output.
constexpr uint32_t kWrapperMagic = 0x466243B1;
constexpr uint32_t kFatbinMagic = 0xBA55ED50;
constexpr uint16_t kPtxKind = 1;
constexpr uint16_t kCubinKind = 2;
constexpr uint64_t kLz4 = 0x2000;
constexpr uint64_t kZstd = 0x8000;
constexpr uint64_t kArchitectureSpecific = 0x100000;
constexpr uint64_t kFamilySpecific = 0x200000;

struct Wrapper {
  uint32_t magic;
  uint32_t version;
  const void* fatbin;
};

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t headerBytes;
  uint64_t entriesBytes;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t headerBytes;
  uint64_t paddedBytes;
  uint32_t compressedBytes;
  uint32_t optionsOffset;
  uint32_t codeVersion;
  uint32_t sm;
  uint32_t nameOffset;
  uint32_t nameBytes;
  uint64_t flags;
  uint64_t reserved;
  uint64_t uncompressedBytes;
};
static_assert(sizeof(EntryHeader) == 64);

struct Entry {
  size_t offset;
  EntryHeader header;
  std::string_view payload;
};

template <class Value>
Value readAt(const char* bytes) {
  Value value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

[[noreturn]] void damaged(size_t offset, std::string_view problem) {
  throw UsageError(formatted("damaged fatbin at byte {}: {}", offset, problem));
}

/// Calls `visit` with each entry, until it returns false.
void forEachEntry(std::string_view fatbin, const auto& visit) {
  if (fatbin.size() < sizeof(FatbinHeader)) damaged(fatbin.size(), "the header is cut short");
  const auto header = readAt<FatbinHeader>(&fatbin.front());
  if (header.magic != kFatbinMagic) damaged(0, "the magic number is wrong");
  if (header.headerBytes < sizeof header) damaged(0, "the header's size is impossible");
  if (header.headerBytes > fatbin.size() ||
      header.entriesBytes > fatbin.size() - header.headerBytes) {
    damaged(fatbin.size(), "it is shorter than its header says");
  }
  const size_t end = header.headerBytes + header.entriesBytes;
  for (size_t offset = header.headerBytes; offset < end;) {
    const size_t left = end - offset;
    if (left < sizeof(EntryHeader)) damaged(offset, "an entry's header is cut short");
    const auto entry = readAt<EntryHeader>(fatbin.data() + offset);
    if (entry.headerBytes < sizeof entry || entry.headerBytes > left ||
        entry.paddedBytes > left - entry.headerBytes) {
      damaged(offset, "an entry's size is impossible");
    }
    if (!visit(
            Entry{offset, entry, fatbin.substr(offset + entry.headerBytes, entry.paddedBytes)})) {
      return;
    }
    offset += entry.headerBytes + entry.paddedBytes;
  }
}

bool runsOn(const EntryHeader& code, uint32_t sm) {
  if ((code.flags & kArchitectureSpecific) != 0) return code.sm == sm;
  if ((code.flags & kFamilySpecific) != 0 && code.sm / 10 != sm / 10) return false;
  return code.sm <= sm;
}

/// Of two entries for one architecture, the more specific one may use more of the device.
std::pair<uint32_t, int> preference(const EntryHeader& code) {
  if ((code.flags & kArchitectureSpecific) != 0) return {code.sm, 2};
  return {code.sm, (code.flags & kFamilySpecific) != 0 ? 1 : 0};
}

std::string contentsOf(const Entry& entry) {
  const EntryHeader& header = entry.header;
  if ((header.flags & (kLz4 | kZstd)) == 0) return std::string(entry.payload);
  if (header.compressedBytes > std::min(entry.payload.size(), kMaxFileBytes) ||
      header.uncompressedBytes > kMaxFileBytes) {
    damaged(entry.offset, "the size of compressed PTX is impossible");
  }
  std::string text(header.uncompressedBytes, '\0');
  const char* packed = entry.payload.data();
  const bool complete =
      (header.flags & kZstd) != 0
          ? ZSTD_decompress(text.data(), text.size(), packed, header.compressedBytes) == text.size()
          : std::cmp_equal(
                LZ4_decompress_safe(packed, text.data(), static_cast<int>(header.compressedBytes),
                                    static_cast<int>(text.size())),
                text.size());
  if (!complete) damaged(entry.offset + header.headerBytes, "the PTX does not decompress");
  return text;
}

std::optional<Entry> bestEntry(std::string_view fatbin, uint16_t kind, uint32_t sm) {
  std::optional<Entry> best;
  forEachEntry(fatbin, [&](const Entry& entry) {
    const EntryHeader& code = entry.header;
    // Machine code runs only within its generation.
    if (code.kind == kind && runsOn(code, sm) && (kind == kPtxKind || code.sm / 10 == sm / 10) &&
        (!best || preference(code) > preference(best->header))) {
      best = entry;
    }
    return true;
  });
  return best;
}

/// A cubin ends with its tables of sections and segments.
size_t sizeOfElf(const char* bytes) {
  const auto header = readAt<Elf64_Ehdr>(bytes);
  return std::max({sizeof header, header.e_shoff + size_t{header.e_shnum} * header.e_shentsize,
                   header.e_phoff + size_t{header.e_phnum} * header.e_phentsize});
}

/// Reads nothing beyond the terminator of a short text.
bool startsWith(const char* bytes, uint32_t magic) {
  return strnlen(bytes, sizeof magic) == sizeof magic && readAt<uint32_t>(bytes) == magic;
}

}  // namespace

Image imageAt(const void* data) {
  const auto* bytes = static_cast<const char*>(data);
  if (bytes != nullptr && startsWith(bytes, kWrapperMagic)) {
    bytes = static_cast<const char*>(readAt<Wrapper>(bytes).fatbin);
  }
  if (bytes == nullptr) return {ImageKind::Ptx, {}};
  if (startsWith(bytes, kFatbinMagic)) {
    const auto header = readAt<FatbinHeader>(bytes);
    return {ImageKind::Fatbin, {bytes, header.headerBytes + header.entriesBytes}};
  }
  if (startsWith(bytes, readAt<uint32_t>(ELFMAG))) {
    return {ImageKind::Cubin, {bytes, sizeOfElf(bytes)}};
  }
  return {ImageKind::Ptx, bytes};
}

std::optional<std::string> cubinIn(std::string_view fatbin, uint32_t sm) {
  const std::optional<Entry> best = bestEntry(fatbin, kCubinKind, sm);
  return best ? std::optional(contentsOf(*best)) : std::nullopt;
}

std::optional<std::string> ptxIn(std::string_view fatbin, uint32_t sm) {
  const std::optional<Entry> best = bestEntry(fatbin, kPtxKind, sm);
  if (!best) return std::nullopt;
  std::string text = contentsOf(*best);
  // A terminator and padding follow the text.
  text.resize(strnlen(text.data(), text.size()));
  return text;
}

}  // namespace twofold::ptx
