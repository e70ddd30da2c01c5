#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <csignal>
#include <thread>

#include <poll.h>
#include <sys/inotify.h>
#include <twofold/governor.h>
#include <unistd.h>

#include "cli/commands.h"
#include "intercept/gles/scale.h"
#include "launcher/child_process.h"
#include "launcher/environment.h"
#include "report/table.h"
#include "support/files.h"
#include "support/installation.h"
#include "support/text.h"

namespace twofold::cli {
namespace {

using namespace governor;

constexpr const char* kLibrary = "libtwofold-gles.so";

// The probabilities at five of the recorded situations, from the shortest time to the longest.
std::string describeChoices(Choices choices) {
  const Preferences preferences(choices);
  std::vector<TableRow> table{{"minutes at " + choices.resolutions.front().name()}};
  for (const Resolution& resolution : choices.resolutions) table[0].push_back(resolution.name());
  std::ranges::sort(choices.rows, {}, &Choice::secondsLeft);
  constexpr size_t kSteps = 4;
  for (size_t step = 0; step <= kSteps; ++step) {
    const auto& seconds = choices.rows[step * (choices.rows.size() - 1) / kSteps].secondsLeft;
    TableRow& row = table.emplace_back(TableRow{formatted("{:.1f}", seconds.front() / 60)});
    for (const double probability : preferences.probabilities(seconds))
      row.push_back(formatted("{:.1f}%", 100 * probability));
  }
  return counted(choices.rows.size(), "choice", "choices") + "\n" +
         formatTable(table, std::string(table[0].size(), 'r'));
}

int showFits(const GovernArguments& arguments) {
  if (arguments.choices.empty() && arguments.samples.empty())
    throw UsageError("give --choices or --samples; see 'twofold govern --help'");
  if (arguments.joules || arguments.cannotChargeLoss || !arguments.gpu.empty())
    throw UsageError("no program to govern; name it after '--'");
  std::string text;
  if (!arguments.choices.empty()) text += describeChoices(readChoices(arguments.choices));
  if (!arguments.samples.empty()) text += describe(fitPowerModel(readSamples(arguments.samples)));
  writeAll(STDOUT_FILENO, text, "the standard output");
  return 0;
}

Source sourceOf(const GovernArguments& arguments) {
  if (arguments.joules) return budget(*arguments.joules, gpuMeter(arguments.gpu));
  return battery(arguments.samples.empty() ? Meter() : gpuMeter(arguments.gpu));
}

void keepUpdating(Governor& governor, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::string lastFailure;
  while (!stop.stop_requested()) {
    try {
      if (const auto decision = governor.update()) printMessage(describe(*decision));
    } catch (const Error& error) {
      if (std::exchange(lastFailure, error.what()) != error.what())
        printMessage(lastFailure + "; the resolution stays");
    }
    std::condition_variable_any().wait_for(lock, stop, std::chrono::milliseconds(250),
                                           [] { return false; });
  }
}

// Signals must reach the thread that passes them on to the program.
std::jthread withoutSignals(const std::function<void(const std::stop_token&)>& work) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  std::jthread thread(work);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return thread;
}

// The library reads the scale for every frame, and nothing else reads in that folder.
class ReadWatch {
 public:
  explicit ReadWatch(const std::filesystem::path& folder)
      : events_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)),
        watches_(inotify_add_watch(events_.get(), folder.c_str(), IN_ACCESS | IN_ONESHOT) >= 0) {}

  bool sawNoRead() const {
    pollfd events{.fd = events_.get(), .events = POLLIN};
    return watches_ && poll(&events, 1, 0) == 0;
  }

 private:
  FileDescriptor events_;
  bool watches_;
};

std::filesystem::path governorToPreload(const std::filesystem::path& directory) {
  if (!std::filesystem::exists(installedFile(formatted("lib/{}", kLibrary))))
    throw UsageError(formatted("this installation has no {}; the wheel leaves it out", kLibrary));
  return libraryToPreload(kLibrary, directory);
}

}  // namespace

void requireGovernor() { governorToPreload(TemporaryDirectory().path()); }

int governCommand(const GovernArguments& arguments) {
  if (arguments.command.empty()) return showFits(arguments);
  if (!arguments.gpu.empty() && !arguments.joules && arguments.samples.empty())
    throw UsageError("--gpu is for --budget or --samples");
  if (arguments.choices.empty()) throw UsageError("give --choices, to govern a program");
  const Preferences preferences(readChoices(arguments.choices));
  Settings settings{.cannotChargeLoss = arguments.cannotChargeLoss.value_or(1), .canCharge = false};
  if (!arguments.samples.empty()) settings.model = fitPowerModel(readSamples(arguments.samples));

  const TemporaryDirectory directory;
  const std::filesystem::path scaleFile = directory.path() / "scale";
  const auto setScale = [&](Resolution next) {
    const double scale = std::sqrt(next.pixels() / preferences.resolutions().front().pixels());
    replaceFile(scaleFile, formatted("{}\n", scale));
  };
  Governor governor(preferences, sourceOf(arguments), setScale, settings);

  std::string preload = governorToPreload(directory.path());
  // First, because its dlsym passes on to the next library's.
  if (const auto others = environmentValue("LD_PRELOAD")) preload += ":" + *others;
  const std::jthread updater =
      withoutSignals([&](const std::stop_token& stop) { keepUpdating(governor, stop); });
  const ReadWatch watch(directory.path());
  const auto [status, started] = runInForeground(
      arguments.command, {{"LD_PRELOAD", preload}, {gles::kScaleFileVariable, scaleFile}});
  if (started && watch.sawNoRead())
    printMessage("nothing was governed: the program drew to no surface of the system's EGL");
  return status;
}

}  // namespace twofold::cli
