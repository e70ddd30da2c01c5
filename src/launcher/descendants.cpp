#include "launcher/descendants.h"

#include <algorithm>
#include <sstream>
#include <thread>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Helpers such as Python's resource tracker end just after their parent.
constexpr auto kGrace = 1s;

struct Process {
  pid_t id = 0;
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

std::multimap<pid_t, Process> processesByParent() {
  std::multimap<pid_t, Process> processes;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto id = static_cast<pid_t>(parseUnsigned(entry->path().filename().c_str()).value_or(0));
    // It reads "ID (NAME) STATE PARENT ...", and the name may hold any character.
    const std::string status = id != 0 ? fileOf(id, "stat") : "";
    const size_t open = status.find('(');
    const size_t close = status.rfind(')');
    char state = 0;
    pid_t parent = 0;
    if (close == std::string::npos ||
        !(std::istringstream(status.substr(close + 1)) >> state >> parent)) {
      continue;
    }
    processes.emplace(parent, Process{id, status.substr(open + 1, close - open - 1),
                                      (state == 'Z' || state == 'X') && !hasOtherThreads(id)});
  }
  return processes;
}

bool hasChildren() {
  siginfo_t ignored{};
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Descendants::Descendants(const std::string& library, std::string marker)
    : libraryName_(fs::path(library).filename()),
      marker_(std::move(marker)),
      adopts_(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0) {
  if (!hasChildren()) return;
  for (const auto& [parent, process] : processesByParent()) {
    if (parent == getpid()) earlierChildren_.insert(process.id);
  }
}

std::map<pid_t, std::string> Descendants::running() const {
  if (adopts_ && !hasChildren()) return {};
  const std::multimap<pid_t, Process> processes = processesByParent();
  std::vector<const Process*> found;
  for (const auto& [parent, process] : processes) {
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
  for (const auto& [id, name] : running()) {
    // A large process has many mappings, and stalls while they are listed.
    const std::string environment = fileOf(id, "environ");
    const size_t preload = environment.find("LD_PRELOAD=");
    if (preload != std::string::npos &&
        environment.find(libraryName_, preload) < environment.find('\0', preload) &&
        environment.find(marker_) != std::string::npos) {
      continue;
    }
    const std::string maps = fileOf(id, "maps");
    const auto holds = [&](const std::string& file) {
      return maps.find("/" + file) != std::string::npos;
    };
    // A list that was cut short by the process's end lacks the stack, which comes last.
    if ((holds("libcuda.so") || holds("libOpenCL.so")) && !holds(libraryName_) &&
        maps.find("[stack]") != std::string::npos) {
      missed_.insert(name);
    }
  }
  // Often at first, for short programs, and never for more than a hundredth of the time.
  const Clock::time_point now = Clock::now();
  const Clock::duration pause = std::clamp<Clock::duration>((now - start_) / 10, 20ms, 1s);
  return std::chrono::ceil<std::chrono::milliseconds>(std::max(pause, 100 * (now - begun)));
}

std::vector<std::string> Descendants::gapsAtEnd() {
  const Clock::time_point deadline = Clock::now() + kGrace;
  std::map<pid_t, std::string> left;
  for (auto pause = 1ms; !(left = running()).empty() && Clock::now() < deadline; pause *= 2) {
    patrol();
    std::this_thread::sleep_until(std::min(Clock::now() + pause, deadline));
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
