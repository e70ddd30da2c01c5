#include "campaign/program_campaign.h"

#include <atomic>
#include <csignal>
#include <thread>

#include <unistd.h>

#include "campaign/campaign_file.h"
#include "campaign/conductor.h"
#include "device/clock.h"
#include "report/phrases.h"
#include "runtime/config/settings.h"
#include "runtime/kernels/bundle.h"
#include "support/campaign_names.h"
#include "support/numbers.h"
#include "support/outputs.h"
#include "support/terminal.h"

namespace twofold::campaign {
namespace {

std::atomic<int> interruptedBy = 0;

// The runs that have begun may finish. A second signal ends this process at once.
void catchInterruptions() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { interruptedBy = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A limit on file sizes, or a closed stderr, must not cost the record. Unlike SIG_IGN, a handler
  // is not inherited.
  for (const int signal : {SIGXFSZ, SIGPIPE}) std::signal(signal, [](int) {});
}

class Progress {
 public:
  Progress(size_t done, size_t total) : before_(done), done_(done), total_(total) {}

  void count() {
    ++done_;
    if (verbosity() == Verbosity::Quiet) return;
    if (secondsSince(shown_) < (onTerminal_ ? 0.2 : 10) && done_ != total_) return;
    shown_ = HostClock::now();
    const double left = secondsSince(start_) / static_cast<double>(done_ - before_) *
                        static_cast<double>(total_ - done_);
    std::fputs(
        formatted("{}twofold: {} of {} trials done, {:.0f} s left{}", onTerminal_ ? "\r\033[K" : "",
                  done_, total_, left, onTerminal_ && done_ != total_ ? "" : "\n")
            .c_str(),
        stderr);
  }

 private:
  size_t before_;
  size_t done_;
  size_t total_;
  bool onTerminal_ = isatty(STDERR_FILENO) != 0;
  HostClock::time_point start_ = HostClock::now();
  HostClock::time_point shown_ = start_;
};

int replay(const Arguments& arguments) {
  const Trial trial = Conductor(arguments, {*arguments.replay}).runTrial(*arguments.replay);
  std::vector parts{describePlace(trial), trial.site, trial.description};
  std::erase(parts, "");
  printMessage(
      formatted("trial {}: {} ({})", trial.number, nameOf(trial.outcome), join(parts, "; ")));
  return 0;
}

void tellOfTrialsNeeded(const Arguments& arguments) {
  const uint64_t needed = trialsNeeded(arguments.criteria.maxEscapes.value_or(1));
  const bool isEnough = arguments.trials >= needed;
  if (isEnough && verbosity() == Verbosity::Quiet) return;
  printMessage(formatted("--max-escapes needs {} activated faults without an escape; {} {} trials",
                         withThousands(needed),
                         isEnough ? "the campaign has" : "it CANNOT be met with",
                         withThousands(arguments.trials)));
}

// Returns what stopped it early, if anything but a signal did.
std::string runTrials(const Conductor& conductor, std::span<const uint64_t> numbers,
                      Progress progress, const CampaignFile& file, CampaignRecord& record) {
  std::mutex mutex;
  std::string failure;
  const auto work = [&] {
    std::unique_lock lock(mutex);
    while (!numbers.empty() && failure.empty() && interruptedBy == 0) {
      const uint64_t number = numbers.front();
      numbers = numbers.subspan(1);
      try {
        lock.unlock();
        const Trial trial = conductor.runTrial(number);
        lock.lock();
        record.trials.push_back(trial);
        file.append(trial);
        progress.count();
      } catch (const std::exception& error) {
        if (!lock) lock.lock();
        failure = error.what();
      }
    }
  };
  std::vector<std::jthread> workers(std::min<size_t>(conductor.jobs(), numbers.size()));
  for (std::jthread& worker : workers) worker = std::jthread(work);
  workers.clear();
  std::ranges::sort(record.trials, {}, &Trial::number);
  return failure;
}

}  // namespace

uint64_t trialsFor(double maxEscapes, FaultModel model) {
  const uint64_t needed = trialsNeeded(maxEscapes);
  if (needed > kMostTrials) {
    throw UsageError(formatted("--max-escapes needs {} trials, and a campaign has {} at most",
                               withThousands(needed), withThousands(kMostTrials)));
  }
  // A stuck bit often has the value that it should have had.
  const bool isStuck = model == FaultModel::Permanent || model == FaultModel::CommonCause;
  return std::min<uint64_t>(needed + (isStuck ? needed : (needed + 9) / 10), kMostTrials);
}

int run(Arguments arguments) {
  if (std::string& bundle = arguments.program.options.bundle; !bundle.empty()) {
    // The program may change its directory.
    bundle = std::filesystem::absolute(bundle);
    Bundle(bundle, false).verify();
  }
  if (arguments.replay && !arguments.criteria.isEmpty())
    printMessage("one trial neither passes nor fails, so --replay judges no criterion");
  if (arguments.criteria.maxEscapes && !arguments.replay) tellOfTrialsNeeded(arguments);
  catchInterruptions();
  if (arguments.replay) return replay(arguments);
  std::vector<uint64_t> numbers;
  for (uint64_t number = arguments.shard; number < arguments.trials; number += arguments.shards)
    numbers.push_back(number);
  const size_t total = numbers.size();

  std::vector<std::string> words = arguments.program.command;
  words.push_back(arguments.program.judging.check);
  if (const std::string& bundle = arguments.program.options.bundle; !bundle.empty())
    words.insert(words.end(), {bundle + "/format", bundle + "/SHA256SUMS"});
  CampaignFile file(arguments.report, filesNamedIn(words));
  // A shard without trials still needs the survey for its record.
  const Conductor conductor(arguments, numbers.empty() ? std::vector{arguments.shard} : numbers);
  CampaignRecord record = conductor.emptyRecord();
  file.begin(record);
  std::erase_if(numbers, [&](uint64_t number) {
    return std::ranges::binary_search(record.trials, number, {}, &Trial::number);
  });
  if (numbers.size() != total) {
    printMessage(formatted("resuming: {} already holds {} of these {} trials", arguments.report,
                           total - numbers.size(), total));
  }

  std::string failure =
      runTrials(conductor, numbers, {total - numbers.size(), total}, file, record);
  try {
    file.save(record);
  } catch (const UsageError& error) {
    if (failure.empty()) failure = error.what();
  }
  std::fputs(summarise(record).c_str(), stderr);
  if (failure.empty() && interruptedBy == 0) {
    // One shard of several shows nothing, so `twofold report` judges them.
    const auto assessments = isComplete(record) ? assess(record) : std::vector<Assessment>();
    std::fputs(summarise(assessments).c_str(), stderr);
    return areAllMet(assessments) ? 0 : kExitCriterionMissed;
  }
  printMessage(formatted("the campaign stopped: {}{}",
                         interruptedBy != 0 ? "it was interrupted" : failure,
                         arguments.report.empty() ? "" : "; the same command resumes it"));
  return interruptedBy != 0 ? 128 + interruptedBy : kExitOwnError;
}

}  // namespace twofold::campaign
