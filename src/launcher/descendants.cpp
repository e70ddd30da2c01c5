#include "launcher/descendants.h"

#include <algorithm>
#include <csignal>
#include <sstream>

#include <dirent.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"
#include "support/run_variables.h"
#include "support/text.h"

namespace twofold {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Helpers such as Python's resource tracker end just after their parent.
constexpr auto kGrace = 1s;
// Init, and the parent of the kernel's threads.
constexpr pid_t kLastRoot = 2;

struct Process {
  pid_t id = 0;
  ino_t inode = 0;
  std::string name;
  bool hasEnded = false;
};

std::string fileOf(pid_t process, const char* name) {
  return tryReadFile(formatted("/proc/{}/{}", process, name)).value_or("");
}

// A main thread that has left before the others looks like a process that has ended.
bool hasOtherThreads(pid_t process) {
  std::error_code error;
  fs::directory_iterator thread(formatted("/proc/{}/task", process), error);
  const fs::directory_iterator end;
  return thread != end && thread.increment(error) != end;
}

std::map<pid_t, ino_t> listProcesses() {
  std::map<pid_t, ino_t> inodes;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc"), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (const auto id = parseUnsigned(entry->d_name))
      inodes[static_cast<pid_t>(*id)] = entry->d_ino;
  }
  return inodes;
}

std::multimap<pid_t, Process> byParent(const std::map<pid_t, ino_t>& inodes) {
  std::multimap<pid_t, Process> processes;
  for (const auto& [id, inode] : inodes) {
    // It reads "ID (NAME) STATE PARENT ...", and the name may hold any character.
    const std::string status = fileOf(id, "stat");
    const size_t open = status.find('(');
    const size_t close = status.rfind(')');
    char state = 0;
    pid_t parent = 0;
    if (close == std::string::npos ||
        !(std::istringstream(status.substr(close + 1)) >> state >> parent)) {
      continue;
    }
    processes.emplace(parent, Process{id, inode, status.substr(open + 1, close - open - 1),
                                      (state == 'Z' || state == 'X') && !hasOtherThreads(id)});
  }
  return processes;
}

bool hasChildren() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// The loader heeds the last of several entries.
std::string preloadIn(const std::string& environment) {
  const std::string start = formatted("{}{}=", '\0', kPreloadVariable);
  const size_t found = ('\0' + environment).rfind(start);
  if (found == std::string::npos) return "";
  const size_t value = found + start.size() - 1;
  return environment.substr(value, environment.find('\0', value) - value);
}

}  // namespace

Descendants::Descendants(const std::string& library, std::string marker)
    : library_(library),
      libraryName_(fs::path(library).filename()),
      libraryFile_(fs::weakly_canonical(library)),
      marker_(std::move(marker)),
      adopts_(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0) {
  if (!hasChildren()) return;
  for (const auto& [parent, process] : byParent(listProcesses())) {
    if (parent == getpid()) earlierChildren_.insert(process.id);
  }
}

Descendants::~Descendants() { prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0); }

std::map<pid_t, std::string> Descendants::running() {
  if (adopts_ && !hasChildren()) return {};
  // A look must be over before a short process is, however many others the machine has.
  std::map<pid_t, ino_t> inodes = listProcesses();
  std::erase_if(strangers_, [&](const auto& stranger) {
    const auto listed = inodes.find(stranger.first);
    if (listed == inodes.end() || listed->second != stranger.second) return true;
    inodes.erase(listed);
    return false;
  });
  const std::multimap<pid_t, Process> processes = byParent(inodes);
  std::vector<const Process*> found;
  for (const auto& [parent, process] : processes) {
    if (adopts_ && process.id != getpid() &&
        ((parent == 0 && process.id <= kLastRoot) || strangers_.contains(parent)))
      strangers_[process.id] = process.inode;
    // Where orphans cannot be adopted, their environment still tells whose they are.
    if (parent == getpid()
            ? !earlierChildren_.contains(process.id)
            : !adopts_ && fileOf(process.id, "environ").find(marker_) != std::string::npos) {
      found.push_back(&process);
    }
  }
  std::map<pid_t, std::string> names;
  for (std::set<pid_t> seen; !found.empty();) {
    const Process& process = *found.back();
    found.pop_back();
    if (!seen.insert(process.id).second) continue;
    if (!process.hasEnded) names[process.id] = process.name;
    for (auto [child, end] = processes.equal_range(process.id); child != end; ++child)
      found.push_back(&child->second);
  }
  return names;
}

std::chrono::milliseconds Descendants::patrol() {
  const Clock::time_point begun = Clock::now();
  if (drivers_.takeOpenings()) lastOpening_ = begun;
  bool hasSuspect = false;
  for (const auto& [id, name] : running()) {
    if (missed_.contains(name)) continue;
    const std::string environment = fileOf(id, "environ");
    const std::string preload = preloadIn(environment);
    const bool isListed = std::ranges::count(split(preload, ": "), library_) != 0;
    // A large process has many mappings, and stalls while they are listed.
    if (isListed && environment.find(marker_) != std::string::npos) continue;
    // Without the address of a run, the library reports to nobody.
    const bool isCutOff =
        preload.find(libraryName_) != std::string::npos &&
        environment.find(marker_.substr(0, marker_.find('=') + 1)) == std::string::npos;
    const std::string maps = fileOf(id, "maps");
    if (!isCutOff && maps.find(libraryFile_) != std::string::npos) continue;
    hasSuspect = true;
    // A list that was cut short by the process's end lacks the stack, which comes last.
    if (namesDriver(maps) && maps.find("[stack]") != std::string::npos) missed_.insert(name);
  }
  const Clock::time_point now = Clock::now();
  const Clock::duration quiet = now - lastOpening_;
  // A file is mapped a moment after it is opened. The other looks are for drivers in places that
  // are not watched, and take no more than a hundredth of the time.
  Clock::duration pause = std::clamp<Clock::duration>(quiet / 10, 20ms, wakeUp() < 0 ? 20ms : 1s);
  pause = std::max(pause, 100 * (now - begun));
  if (hasSuspect) pause = std::min(pause, quiet / 2);
  return std::chrono::ceil<std::chrono::milliseconds>(pause);
}

void Descendants::signalAll(int signal) {
  for (const auto& [id, name] : running()) kill(id, signal);
}

std::vector<std::string> Descendants::gapsAtEnd() {
  const Clock::time_point deadline = Clock::now() + kGrace;
  std::map<pid_t, std::string> left;
  for (auto pause = 1ms; !(left = running()).empty() && Clock::now() < deadline;
       pause = std::min(2 * pause, 20ms)) {
    pollfd opening{.fd = wakeUp(), .events = POLLIN};
    poll(&opening, 1, static_cast<int>(std::min(patrol(), pause).count()));
  }
  std::vector<std::string> gaps;
  gaps.reserve(missed_.size() + 1);
  for (const std::string& name : missed_) {
    gaps.push_back(formatted(
        "{} loaded a GPU's driver without Twofold, because its parent took LD_PRELOAD away", name));
  }
  if (!left.empty()) {
    const auto& [id, name] = *left.begin();
    gaps.push_back(formatted(
        "process {} ({}){} outlived the command, so launches from now on are in no record", id,
        name, left.size() > 1 ? formatted(" and {} more", left.size() - 1) : ""));
  }
  return gaps;
}

}  // namespace twofold
