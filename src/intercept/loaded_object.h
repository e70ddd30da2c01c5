// Questions about the files that the dynamic loader has mapped.
#pragma once

#include <cstdint>

#include <dlfcn.h>
#include <link.h>

namespace twofold {

/// Null if no file holds the address. The program's own has an empty name.
inline const link_map* objectHolding(const void* address) {
  Dl_info symbol{};
  link_map* object = nullptr;
  const int found = dladdr1(address, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return found != 0 ? object : nullptr;
}

/// Whether it lies in the library that this code is part of.
inline bool isOwnAddress(const void* address) {
  static const char kAnchor = 0;
  return objectHolding(address) == objectHolding(&kAnchor);
}

/// Null if the dynamic section has no such entry.
inline const ElfW(Dyn) * dynamicEntry(const ElfW(Dyn) * section, int64_t tag) {
  for (; section && section->d_tag != DT_NULL; ++section) {
    if (section->d_tag == tag) return section;
  }
  return nullptr;
}

/// What such an entry points to. The loader adds `base` to it only if the section is writable.
template <class Value>
const Value* dynamicTable(const ElfW(Dyn) * section, int64_t tag, uintptr_t base) {
  const ElfW(Dyn)* entry = dynamicEntry(section, tag);
  if (!entry) return nullptr;
  const uintptr_t address = entry->d_un.d_ptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const Value*>(address < base ? base + address : address);
}

}  // namespace twofold
