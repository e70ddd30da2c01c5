// A program may test a weak reference to learn whether it has a driver. The loader binds that to
// this library's hook, so it is set back to null where no driver stands behind the hook.
#include <cerrno>

#include "intercept/imports.h"
#include "intercept/loaded_object.h"
#include "intercept/lookup.h"

namespace twofold {
namespace {

// NOLINTBEGIN(performance-no-int-to-ptr): the loader's tables hold addresses as numbers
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
      writeSlot(*object, slot, nullptr);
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
