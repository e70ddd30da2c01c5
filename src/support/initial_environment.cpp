#include "support/initial_environment.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

namespace twofold {
namespace {

// Never destroyed: programs start children from their own exit handlers.
std::atomic<const std::vector<char*>*> remembered = nullptr;

}  // namespace

void rememberEnvironment(std::span<char* const> entries) {
  // The strings are copied too, because a program that renames itself writes over them.
  [[maybe_unused]] static const bool once = [&] {
    auto* copies = new std::vector<char*>;
    for (const char* entry : entries) {
      if (char* copy = strdup(entry)) copies->push_back(copy);
    }
    remembered = copies;
    return true;
  }();
}

std::span<char* const> rememberedEnvironment() {
  const std::vector<char*>* entries = remembered;
  return entries ? std::span<char* const>(*entries) : std::span<char* const>();
}

const char* valueIn(std::span<char* const> entries, std::string_view name) {
  const auto found = std::ranges::find_if(entries, [&](const char* entry) {
    return std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '=';
  });
  return found == entries.end() ? nullptr : *found + name.size() + 1;
}

std::span<char* const> entriesOf(char* const* array) {
  size_t count = 0;
  while (array && array[count]) ++count;
  return {array, count};
}

}  // namespace twofold
