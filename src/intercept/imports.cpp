#include "intercept/imports.h"

#include <atomic>
#include <cerrno>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <sys/mman.h>
#include <unistd.h>

#include "intercept/loaded_object.h"
#include "intercept/lookup.h"

namespace twofold {
namespace {

using Library = std::unique_ptr<void, int (*)(void*)>;

// A file that links a driver.
struct Importer {
  std::string path;
  std::string driver;
  dl_phdr_info object;
  const ElfW(Dyn) * section;
};

Library openIfLoaded(const std::string& path) {
  return {dlopen(path.empty() ? nullptr : path.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose};
}

void* wrapIfUnknown(const char* name, void* function) {
#ifdef TWOFOLD_HAS_CUDA
  if (name[1] == 'u') return cuda::wrapIfUnknown(name, function);
#endif
  return name[1] == 'l' ? opencl::wrapIfUnknown(name, function) : function;
}

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as numbers
int noteIfImporter(dl_phdr_info* object, size_t /*size*/, void* importers) {
  const ElfW(Phdr)* segment = segmentOf(*object, PT_DYNAMIC);
  if (!segment) return 0;
  const auto* section = reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + segment->p_vaddr);
  const char* names = dynamicTable<char>(section, DT_STRTAB, object->dlpi_addr);
  if (!names || dynamicEntry(section, DT_TEXTREL)) return 0;
  for (const ElfW(Dyn)* entry = section; (entry = dynamicEntry(entry, DT_NEEDED)); ++entry) {
    const std::string_view needed = names + entry->d_un.d_val;
    if (needed.starts_with("libcuda.so") || needed.starts_with("libOpenCL.so")) {
      static_cast<std::vector<Importer>*>(importers)->push_back(
          {object->dlpi_name, std::string(needed), *object, section});
    }
  }
  return 0;
}

std::span<const ElfW(Rela)> relocationsOf(const Importer& file, int64_t table, int64_t size) {
  const auto* first = dynamicTable<ElfW(Rela)>(file.section, table, file.object.dlpi_addr);
  const ElfW(Dyn)* bytes = dynamicEntry(file.section, size);
  if (!first || !bytes) return {};
  return {first, bytes->d_un.d_val / sizeof *first};
}

// The slot of a call may still lead to the loader, which binds it at the first call.
void wrapImports(const Importer& file, void* driver, std::span<const ElfW(Rela)> relocations,
                 bool areCalls) {
  const uintptr_t base = file.object.dlpi_addr;
  const auto* symbols = dynamicTable<ElfW(Sym)>(file.section, DT_SYMTAB, base);
  const char* names = dynamicTable<char>(file.section, DT_STRTAB, base);
  for (const ElfW(Rela) & relocation : relocations) {
    const ElfW(Sym) & symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    const char* name = names + symbol.st_name;
    if (symbol.st_shndx != SHN_UNDEF || !isDriverName(name)) continue;
    void* function = realDlsym()(driver, name);
    auto** slot = reinterpret_cast<void**>(base + relocation.r_offset);
    if (!function || (!areCalls && *slot != function)) continue;
    // Another library, such as this one, may stand in front of the driver.
    const void* first = realDlsym()(RTLD_DEFAULT, name);
    if (first && first != function && objectHolding(first) != objectHolding(file.section)) continue;
    void* wrapper = wrapIfUnknown(name, function);
    if (wrapper != function) writeSlot(file.object, slot, wrapper);
  }
}
// NOLINTEND(performance-no-int-to-ptr)

uint64_t loadsSoFar() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* count) {
        *static_cast<uint64_t*>(count) = object->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

[[gnu::constructor]] void wrapAtStart() { wrapUnknownImports(); }

}  // namespace

const ElfW(Phdr) * segmentOf(const dl_phdr_info& object, uint32_t type) {
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

void writeSlot(const dl_phdr_info& object, void** slot, void* value) {
  const auto pageBytes = static_cast<uintptr_t>(getpagesize());
  const auto pageOf = [&](uintptr_t address) { return address / pageBytes * pageBytes; };
  const uintptr_t page = pageOf(reinterpret_cast<uintptr_t>(slot));
  // The loader has made the whole pages of this segment read-only.
  const ElfW(Phdr)* locked = segmentOf(object, PT_GNU_RELRO);
  const bool isLocked = locked && page >= pageOf(object.dlpi_addr + locked->p_vaddr) &&
                        page < pageOf(object.dlpi_addr + locked->p_vaddr + locked->p_memsz);
  void* start = reinterpret_cast<void*>(page);  // NOLINT(performance-no-int-to-ptr)
  if (isLocked && mprotect(start, pageBytes, PROT_READ | PROT_WRITE) != 0) return;
  *slot = value;
  if (isLocked) mprotect(start, pageBytes, PROT_READ);
}

void wrapUnknownImports() {
  static std::atomic<uint64_t> loadsSeen = 0;
  const uint64_t loads = loadsSoFar();
  if (loadsSeen.exchange(loads) == loads) return;
  const int error = errno;
  std::vector<Importer> importers;
  dl_iterate_phdr(noteIfImporter, &importers);
  for (const Importer& file : importers) {
    // This waits until the file has been relocated, and keeps it from being unloaded.
    const Library pinned = openIfLoaded(file.path);
    const Library driver = openIfLoaded(file.driver);
    link_map* object = nullptr;
    if (!pinned || !driver ||
        dlinfo(pinned.get(), RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0 ||
        object->l_ld != file.section) {
      continue;
    }
    wrapImports(file, driver.get(), relocationsOf(file, DT_JMPREL, DT_PLTRELSZ), true);
    wrapImports(file, driver.get(), relocationsOf(file, DT_RELA, DT_RELASZ), false);
  }
  if (!importers.empty()) dlerror();
  errno = error;
}

}  // namespace twofold
