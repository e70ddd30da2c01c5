#include "intercept/child_environment.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <mutex>

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "record/run_link.h"
#include "support/initial_environment.h"
#include "support/preloading.h"
#include "support/run_variables.h"
#include "support/subprocess.h"

namespace twofold {
namespace {

struct List {
  std::string_view variable;
  std::string_view entry;
};

std::array<List, 3> lists() {
  return {{{kPreloadVariable, ownLibrary()},
           {kLayersVariable, ownLibrary()},
           {kSanitizerOption.first, kSanitizerOption.second}}};
}

std::string_view nameIn(std::string_view entry) { return entry.substr(0, entry.find('=')); }

bool isHandedDown(std::string_view name) {
  return name.starts_with("TWOFOLD_") || name == kCupyCacheVariable || name == kJaxSwitch.first ||
         std::ranges::any_of(kCacheSwitches, [&](const auto& each) { return name == each.first; });
}

// After a change of user, the child does better with a cache of its own.
bool isClosedCache(const char* entry) {
  const std::string_view name = nameIn(entry);
  return (name == kCacheVariable || name == kCupyCacheVariable) && entry[name.size()] == '=' &&
         access(entry + name.size() + 1, X_OK) != 0 && errno == EACCES;
}

// Lays out an environment: the pointers first, then the texts that are new.
class Builder {
 public:
  Builder(void* room, size_t mostEntries)
      : next_(static_cast<char**>(room)), text_(reinterpret_cast<char*>(next_ + mostEntries + 1)) {}

  void add(char* entry) { *next_++ = entry; }
  void addJoined(std::initializer_list<std::string_view> parts) {
    add(text_);
    for (const std::string_view part : parts) text_ = std::ranges::copy(part, text_).out;
    *text_++ = '\0';
  }
  char** finish() {
    *next_ = nullptr;
    return next_;
  }

 private:
  char** next_;
  char* text_;
};

void addList(Builder& builder, char* entry, const List& list, bool wanted) {
  const std::string_view text = entry;
  const size_t place = placeInList(text, list.entry);
  if (wanted && list.variable == kPreloadVariable && hasDriverBefore(text, list.entry)) {
    builder.addJoined({list.variable, "=", list.entry, ":", text.substr(list.variable.size() + 1)});
  } else if (wanted == (place != std::string_view::npos)) {
    builder.add(entry);
  } else if (wanted) {
    builder.addJoined({text, text.ends_with('=') ? "" : ":", list.entry});
  } else {
    builder.addJoined({text.substr(0, place), text.substr(place + list.entry.size())});
  }
}

size_t mostEntries(char* const* given) {
  return entriesOf(given).size() + rememberedEnvironment().size() + lists().size();
}

// What CompletedEnvironment has put in the place of the process's own. Its users may overlap.
struct Replacement {
  std::mutex mutex;
  size_t users = 0;
  char** original = nullptr;
  /// It is kept after its use, because another thread may still be searching it.
  std::unique_ptr<std::vector<char*>> room;
};

// Never destroyed: programs start children from their own exit handlers.
Replacement& replacement() {
  static Replacement* current = [] {
    // The child of a fork has none of the threads that used or locked it.
    pthread_atfork(nullptr, nullptr, [] { current = new Replacement; });
    return new Replacement;
  }();
  return *current;
}

}  // namespace

void joinRun() {
  rememberEnvironment(entriesOf(environ));
  ownLibrary();
  RunLink::ofProcess();
}

const char* ownLibrary() {
  static const char* const path = [] {
    Dl_info symbol{};
    return dladdr(reinterpret_cast<void*>(&joinRun), &symbol) != 0 ? symbol.dli_fname : "";
  }();
  return path;
}

ChildEnvironment::ChildEnvironment(const char* program, char* const* given) : given_(given) {
  // Another library's constructor may start a child before ours has run.
  joinRun();
  const RunLink* run = RunLink::ofProcess();
  if (!run || isStartingOwnChild()) return;
  const char* ours = valueIn(rememberedEnvironment(), kRunVariable);
  const char* theirs = valueIn(entriesOf(given), kRunVariable);
  isOurs_ = !ours || !theirs || !*theirs || std::strcmp(ours, theirs) == 0;
  if (!program || access(program, X_OK) != 0) return;
  if (!isOurs_) {
    run->post(NoticeBoard::Kind::Gap,
              {program, " was started by another 'twofold run', and is in that one's record"});
    return;
  }
  const PreloadObstacle obstacle = obstacleToPreloading(program, ownLibrary());
  preloads_ = !obstacle.rejectsLibrary;
  if (obstacle.cause) {
    run->post(NoticeBoard::Kind::Gap, {program, kRanUnprotected, obstacle.cause});
  } else if (!run->isReachable()) {
    run->post(NoticeBoard::Kind::Gap,
              {program, " is in no record, because a sandbox cut it off from 'twofold run'"});
  }
}

size_t ChildEnvironment::bytes() const {
  size_t bytes = (mostEntries(given_) + 1) * sizeof(char*);
  for (const List& list : lists()) {
    bytes += list.variable.size() + list.entry.size() + 2;
    for (const char* entry : entriesOf(given_)) {
      if (nameIn(entry) == list.variable) bytes += std::strlen(entry) + list.entry.size() + 2;
    }
  }
  return bytes;
}

char* const* ChildEnvironment::complete(void* room) const {
  if (!isOurs_) return given_;
  const std::span<char* const> given = entriesOf(given_);
  const auto isWanted = [&](const List& list) {
    return preloads_ || list.variable != kPreloadVariable;
  };
  const std::array all = lists();
  Builder builder(room, mostEntries(given_));
  const auto isEmptyAddress = [](std::string_view entry) {
    return nameIn(entry) == kRunVariable && entry.size() <= std::strlen(kRunVariable) + 1;
  };
  for (char* entry : given) {
    const auto* list = std::ranges::find(all, nameIn(entry), &List::variable);
    if (list != all.end() && std::strchr(entry, '=')) {
      addList(builder, entry, *list, isWanted(*list));
    } else if (!isClosedCache(entry) && !isEmptyAddress(entry)) {
      builder.add(entry);
    }
  }
  for (const List& list : all) {
    if (isWanted(list) && !valueIn(given, list.variable))
      builder.addJoined({list.variable, "=", list.entry});
  }
  for (char* entry : rememberedEnvironment()) {
    const std::string_view name = nameIn(entry);
    if (!isHandedDown(name)) continue;
    const char* value = valueIn(given, name);
    if ((!value || (!*value && name == kRunVariable)) && !isClosedCache(entry)) builder.add(entry);
  }
  auto* const first = static_cast<char**>(room);
  return std::ranges::equal(std::span(first, builder.finish()), given) ? given_ : first;
}

CompletedEnvironment::CompletedEnvironment(const char* program) {
  Replacement& state = replacement();
  const std::scoped_lock lock(state.mutex);
  const ChildEnvironment child(program, environ);
  auto room = std::make_unique<std::vector<char*>>(child.bytes() / sizeof(char*) + 1);
  ++state.users;
  if (child.complete(static_cast<void*>(room->data())) != room->data()) return;
  if (state.room && environ == state.room->data()) return;
  state.original = std::exchange(environ, room->data());
  state.room = std::move(room);
}

CompletedEnvironment::~CompletedEnvironment() {
  Replacement& state = replacement();
  const std::scoped_lock lock(state.mutex);
  if (state.users > 0) --state.users;
  if (state.users > 0 || !state.room) return;
  if (environ == state.room->data()) {
    environ = state.original;
  } else if (environ != state.original) {
    // The program has set a variable meanwhile, and its new environment points into ours.
    std::ignore = state.room.release();
  }
}

}  // namespace twofold
