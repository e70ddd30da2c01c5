#include "intercept/scope_file.h"

#include <array>
#include <atomic>
#include <cstring>

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

// The linker's name for this library's own header.
extern "C" const ElfW(Ehdr) kOwnHeader __asm__("__ehdr_start")
    __attribute__((visibility("hidden")));

namespace twofold {
namespace {

// The dynamic section and its strings follow it.
struct Front {
  ElfW(Ehdr) header;
  std::array<ElfW(Phdr), 3> segments;
  /// Only the null symbol, and a hash table with one empty bucket.
  ElfW(Sym) symbol;
  std::array<uint32_t, 4> hashTable;
};

std::string imageOf(const std::vector<std::string>& libraries, const SearchPath& search) {
  std::string strings(1, '\0');
  std::vector<ElfW(Dyn)> dynamic;
  const auto addText = [&](int64_t tag, const std::string& text) {
    dynamic.push_back({tag, {strings.size()}});
    strings += text + '\0';
  };
  for (const std::string& library : libraries) addText(DT_NEEDED, library);
  if (!search.folders.empty()) addText(search.tag, search.folders);
  dynamic.insert(dynamic.end(), {{DT_SYMTAB, {offsetof(Front, symbol)}},
                                 {DT_SYMENT, {sizeof(ElfW(Sym))}},
                                 {DT_HASH, {offsetof(Front, hashTable)}},
                                 {DT_STRSZ, {strings.size()}}});
  const size_t dynamicBytes = (dynamic.size() + 2) * sizeof(ElfW(Dyn));
  dynamic.insert(dynamic.end(), {{DT_STRTAB, {sizeof(Front) + dynamicBytes}}, {DT_NULL, {0}}});

  const auto segment = [](uint32_t type, size_t offset, size_t size, size_t alignment) {
    return ElfW(Phdr){type, PF_R | PF_W, offset, offset, offset, size, size, alignment};
  };
  const size_t size = sizeof(Front) + dynamicBytes + strings.size();
  // Without the last segment the loader would make every stack executable.
  Front front{.header = kOwnHeader,
              .segments = {segment(PT_LOAD, 0, size, static_cast<size_t>(getpagesize())),
                           segment(PT_DYNAMIC, sizeof(Front), dynamicBytes, alignof(ElfW(Dyn))),
                           segment(PT_GNU_STACK, 0, 0, 0)},
              .hashTable = {1, 1, 0, 0}};
  front.header.e_entry = front.header.e_shoff = 0;
  front.header.e_shnum = front.header.e_shstrndx = 0;
  front.header.e_phoff = offsetof(Front, segments);
  front.header.e_phnum = front.segments.size();
  return std::string(reinterpret_cast<const char*>(&front), sizeof front)
      .append(reinterpret_cast<const char*>(dynamic.data()), dynamicBytes)
      .append(strings);
}

// The loader takes a path that it has seen for the same file, and descriptors are used again. So a
// serial number is spelt in steps that lead nowhere.
std::string uniquePathOf(int descriptor) {
  static std::atomic<uint64_t> serial = 0;
  std::string path = "/proc/self/fd/";
  for (uint64_t bits = ++serial; bits != 0; bits /= 2) path += bits % 2 != 0 ? "./" : "//";
  return path + std::to_string(descriptor);
}

}  // namespace

ScopeFile::ScopeFile(const std::vector<std::string>& libraries, const SearchPath& search)
    : file_(memfd_create("twofold-scope", MFD_CLOEXEC)), path_(uniquePathOf(file_.get())) {
  if (!file_) throwSystemError("cannot create a file in memory");
  writeAll(file_.get(), imageOf(libraries, search), "a file in memory");
}

}  // namespace twofold
