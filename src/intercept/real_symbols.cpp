#include "intercept/real_symbols.h"

#include <atomic>
#include <initializer_list>

#include "intercept/loaded_object.h"

// Allocators and sanitizers call dlsym while they start, so nothing here allocates, or calls the C
// library's string functions.
namespace twofold {
namespace {

bool isSameName(const char* one, const char* other) {
  for (; *one != '\0' && *one == *other; ++one) ++other;
  return *one == *other;
}

// Through the file's GNU hash table: a header, a Bloom filter, buckets and chains.
void* definitionIn(const link_map& object, const char* name) {
  const auto* header = dynamicTable<uint32_t>(object.l_ld, DT_GNU_HASH, object.l_addr);
  const auto* symbols = dynamicTable<ElfW(Sym)>(object.l_ld, DT_SYMTAB, object.l_addr);
  const char* names = dynamicTable<char>(object.l_ld, DT_STRTAB, object.l_addr);
  if (!header || header[0] == 0) return nullptr;
  const uint32_t firstHashed = header[1];
  const uint32_t* buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
  const uint32_t* chains = buckets + header[0];
  uint32_t hash = 5381;
  for (const char* next = name; *next != '\0'; ++next)
    hash = hash * 33 + static_cast<unsigned char>(*next);
  for (uint32_t index = buckets[hash % header[0]]; index >= firstHashed && index != 0; ++index) {
    const ElfW(Sym) & symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && isSameName(names + symbol.st_name, name))
      return reinterpret_cast<void*>(object.l_addr + symbol.st_value);  // NOLINT(*-no-int-to-ptr)
    if ((chains[index - firstHashed] & 1) != 0) break;
  }
  return nullptr;
}

}  // namespace

// Both ways to ask the loader for it are hooked. It is flattened so that it shares no inline
// function with code that a sanitizer has instrumented.
[[gnu::flatten]] Dlvsym realDlvsym() {
  static std::atomic<Dlvsym> real = nullptr;
  if (real) return real;
  // The C library, which alone has dladdr1 too, may come before this one or behind it.
  const link_map* object = objectHolding(&real);
  while (object->l_prev) object = object->l_prev;
  for (; object && !real; object = object->l_next) {
    if (definitionIn(*object, "dladdr1"))
      real = reinterpret_cast<Dlvsym>(definitionIn(*object, "dlvsym"));
  }
  return real;
}

Dlsym realDlsym() {
  static std::atomic<Dlsym> real = nullptr;
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"}) {
    if (!real) real = reinterpret_cast<Dlsym>(realDlvsym()(RTLD_NEXT, "dlsym", version));
  }
  return real;
}

}  // namespace twofold
