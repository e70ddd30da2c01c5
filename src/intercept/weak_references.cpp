// A program may test a weak reference to learn whether it has a driver. The loader binds that to
// this library's hook, so it is set back to null where no driver stands behind the hook.
#include <cerrno>
#include <span>

#include <sys/mman.h>
#include <unistd.h>

#include "intercept/loaded_object.h"
#include "intercept/lookup.h"

namespace twofold {
namespace {

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as numbers
const ElfW(Phdr) * segmentOf(const dl_phdr_info& object, uint32_t type) {
  for (const ElfW(Phdr) & segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

void clearSlot(const dl_phdr_info& object, void** slot) {
  const auto pageBytes = static_cast<uintptr_t>(getpagesize());
  const auto pageOf = [&](uintptr_t address) { return address / pageBytes * pageBytes; };
  const uintptr_t page = pageOf(reinterpret_cast<uintptr_t>(slot));
  // The loader has made the whole pages of this segment read-only.
  const ElfW(Phdr)* locked = segmentOf(object, PT_GNU_RELRO);
  const bool isLocked = locked && page >= pageOf(object.dlpi_addr + locked->p_vaddr) &&
                        page < pageOf(object.dlpi_addr + locked->p_vaddr + locked->p_memsz);
  if (isLocked && mprotect(reinterpret_cast<void*>(page), pageBytes, PROT_READ | PROT_WRITE) != 0)
    return;
  *slot = nullptr;
  if (isLocked) mprotect(reinterpret_cast<void*>(page), pageBytes, PROT_READ);
}

int unbindIn(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  const ElfW(Phdr)* segment = segmentOf(*object, PT_DYNAMIC);
  if (!segment) return 0;
  const uintptr_t base = object->dlpi_addr;
  const auto* section = reinterpret_cast<const ElfW(Dyn)*>(base + segment->p_vaddr);
  const auto* relocations = dynamicTable<ElfW(Rela)>(section, DT_RELA, base);
  const auto* symbols = dynamicTable<ElfW(Sym)>(section, DT_SYMTAB, base);
  const char* names = dynamicTable<char>(section, DT_STRTAB, base);
  const ElfW(Dyn)* bytes = dynamicEntry(section, DT_RELASZ);
  if (!relocations || !symbols || !names || !bytes || dynamicEntry(section, DT_TEXTREL)) return 0;
  // Those that come first name no symbol, and are most of them.
  const ElfW(Dyn)* relative = dynamicEntry(section, DT_RELACOUNT);
  for (size_t index = relative ? relative->d_un.d_val : 0;
       index < bytes->d_un.d_val / sizeof *relocations; ++index) {
    const ElfW(Sym) & symbol = symbols[ELF64_R_SYM(relocations[index].r_info)];
    if (ELF64_ST_BIND(symbol.st_info) != STB_WEAK || symbol.st_shndx != SHN_UNDEF) continue;
    const char* name = names + symbol.st_name;
    auto** slot = reinterpret_cast<void**>(base + relocations[index].r_offset);
    if (isDriverName(name) && isOwnAddress(*slot) && !realDlsym()(RTLD_NEXT, name))
      clearSlot(*object, slot);
  }
  return 0;
}
// NOLINTEND(performance-no-int-to-ptr)

[[gnu::constructor]] void unbindWeakReferences() {
  const int error = errno;
  dl_iterate_phdr(unbindIn, nullptr);
  dlerror();
  errno = error;
}

}  // namespace
}  // namespace twofold
