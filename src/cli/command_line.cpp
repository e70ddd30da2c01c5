#include "cli/command_line.h"

#include <twofold/error.h>
#include <unistd.h>

#include "cli/bench_arguments.h"
#include "cli/configuration.h"
#include "cli/flags.h"
#include "cli/manual.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "support/campaign_names.h"
#include "support/choice.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/terminal.h"

namespace twofold::cli {
namespace {

using enum OptionGroup;

void addConfiguration(CLI::App& command, Options& options,
                      std::vector<Acceptance>* acceptances = nullptr) {
  const auto read = [&options, acceptances](const std::string& path) {
    Configuration configuration = readConfiguration(path);
    options.rules = std::move(configuration.rules);
    if (acceptances) *acceptances = std::move(configuration.acceptances);
  };
  command
      .add_option_function<std::string>(
          "--config", read, "Choose schemes by kernel name, and accept kernels as unprotected")
      ->type_name("FILE");
}

void addCriteria(CLI::App& command, Criteria& criteria) {
  command
      .add_option_function<std::string>(
          "--max-escapes",
          [&](const std::string& text) { criteria.maxEscapes = parseRate("--max-escapes", text); },
          "Exit with 1 unless silent corruption is shown to be this rare, such as 0.1%")
      ->type_name("RATE");
  command
      .add_option_function<std::string>(
          "--verdict-within",
          [&](const std::string& text) {
            criteria.verdictSeconds = parseSeconds("--verdict-within", text);
          },
          "Exit with 1 unless every verdict came within this time, such as 100ms")
      ->type_name("TIME");
}

void addProgram(CLI::App& command, std::vector<std::string>& program) {
  command.add_option("command", program, "The program and its arguments, after --")
      ->type_name("PROGRAM");
  command.positionals_at_end();
}

void addRecordOptions(CLI::App& command, RunArguments& arguments) {
  addFileOption(command, "--report", arguments.report,
                "Write the record as JSON, and keep it fresh");
  addFileOption(command, "--metrics-file", arguments.metricsFile,
                "Keep Prometheus metrics here, for node_exporter");
  command
      .add_option("--metrics-listen", arguments.metricsAddress,
                  "Serve them at PORT on loopback, or at HOST:PORT")
      ->check(
          [](const std::string& address) { return address.empty() ? "the address is empty" : ""; })
      ->type_name("ADDRESS");
}

CLI::App& addRun(CLI::App& app, RunArguments& arguments) {
  CLI::App& run = *app.add_subcommand("run", "Protect an unmodified program");
  addOptions(run, arguments.options, {Kernels, Units, Buffers, Run, Faults});
  addConfiguration(run, arguments.options, &arguments.acceptances);
  addProgram(run, arguments.command);
  addRecordOptions(run, arguments);
  run.add_flag("--allow-unchecked", arguments.allowUnchecked,
               "Exit with the program's status even if nothing was checked")
      ->excludes(
          run.add_flag("--require-all", arguments.requireAll,
                       "Exit with 87 unless every launch was seen, and protected or accepted"));
  addVerboseFlag(run, "Also show the environment, the devices and each compilation")
      ->excludes(
          addQuietFlag(run, "Say nothing if every launch was protected and there was no fault"));
  run.footer(
      "Example: twofold run --report r.json -- clblast_test_xgemv\n"
      "Example: twofold run --bundle kernels --freeze -- ./app");
  return run;
}

// A sample is compared after the program has had its result, so there is nothing to recover.
constexpr std::array kWatchPolicies{"continue", "stop"};

CLI::App& addWatch(CLI::App& app, RunArguments& arguments) {
  CLI::App& watch = *app.add_subcommand(
      "watch", "Replay a sample of a program's launches, to find a unit that errs");
  arguments.options = {.scheme = Scheme::None, .onMismatch = Policy::Continue};
  addOptions(watch, arguments.watch.emplace());
  const auto setPolicy = [&](const std::string& name) {
    arguments.options.onMismatch =
        parsePolicy(kWatchPolicies.at(parseChoice<size_t>("policy", name, kWatchPolicies)));
  };
  watch
      .add_option_function<std::string>("--on-mismatch", setPolicy,
                                        "continue (the default) or stop, after a fault")
      ->type_name("ACTION");
  addOptions(watch, arguments.options, {Faults});
  addProgram(watch, arguments.command);
  addRecordOptions(watch, arguments);
  watch.add_flag("--allow-unchecked", arguments.allowUnchecked,
                 "Exit with the program's status even if no sample was compared");
  addVerboseFlag(watch, "Also show the environment and the devices")
      ->excludes(
          addQuietFlag(watch, "Say nothing if samples were compared and there was no fault"));
  watch.footer("Example: twofold watch --budget 1% -- torchrun --nproc-per-node 8 train.py");
  return watch;
}

CLI::App& addStatus(CLI::App& app) {
  CLI::App& status =
      *app.add_subcommand("status", "Show your jobs that run or are watched on this machine");
  status.footer("Example: twofold status");
  return status;
}

void parseShard(const std::string& text, campaign::Arguments& arguments) {
  const size_t slash = text.find('/');
  const auto shard = parseUnsigned(text.substr(0, slash));
  const auto shards = parseUnsigned(slash == std::string::npos ? "" : text.substr(slash + 1));
  if (!shard || !shards || *shard >= *shards || *shards > kMostTrials)
    throw UsageError(formatted("--shard is '{}', but must be I/N, with I from 0 to N-1", text));
  arguments.shard = *shard;
  arguments.shards = *shards;
}

void addJudgingOptions(CLI::App& inject, campaign::Judging& judging) {
  const auto setTolerance = [&](double tolerance) {
    if (!(tolerance >= 0) || std::isinf(tolerance))
      throw UsageError("--tolerance must be a number that is not negative");
    judging.tolerance = tolerance;
  };
  CLI::Option* tolerance = inject.add_option_function<double>(
      "--tolerance", setTolerance, "Read the data back as floats, and allow this relative error");
  inject.add_flag("--doubles", judging.doubles, "With --tolerance: the data are doubles")
      ->needs(tolerance);
  inject.add_option("--check", judging.check, "A shell command that judges the program's output")
      ->excludes(tolerance)
      ->type_name("COMMAND");
}

CLI::App& addInject(CLI::App& app, campaign::Arguments& arguments) {
  CLI::App& inject = *app.add_subcommand("inject", "Measure what faults do to a program");
  addOptions(inject, arguments.program.options, {Kernels, Units, Buffers});
  addConfiguration(inject, arguments.program.options, &arguments.acceptances);
  addFileOption(inject, "--bundle", arguments.program.options.bundle,
                "Measure the kernels of this bundle, and refuse any other")
      ->type_name("DIRECTORY");
  addCriteria(inject, arguments.criteria);
  addProgram(inject, arguments.program.command);
  inject
      .add_option_function<std::string>(
          "--model", [&](const std::string& name) { arguments.model = parseModel(name); },
          "transient (the default), permanent, common-cause or memory")
      ->type_name("MODEL");
  addNumberOption(inject, "--trials", {1, kMostTrials},
                  "How many faults; default 100, or as many as --max-escapes needs",
                  [&](uint64_t number) { arguments.trials = number; });
  addNumberOption(inject, "--seed", {0, UINT64_MAX}, "Decides the faults; default 0",
                  [&](uint64_t number) { arguments.seed = number; });
  addFileOption(inject, "--report", arguments.report,
                "Write the record as JSON, and resume from it");
  addJudgingOptions(inject, arguments.program.judging);
  inject
      .add_option_function<std::string>(
          "--shard", [&](const std::string& text) { parseShard(text, arguments); },
          "Run only every Nth trial, from trial I on")
      ->type_name("I/N");
  addNumberOption(inject, "--replay", {0, kMostTrials}, "Run only this trial, and show its output",
                  [&](uint64_t number) { arguments.replay = number; });
  addNumberOption(inject, "--jobs", {1, 1024}, "How many trials run side by side",
                  [&](uint64_t number) { arguments.jobs = static_cast<unsigned>(number); });
  addNumberOption(inject, "--timeout", {1, 1'000'000}, "Seconds after which a run counts as a hang",
                  [&](uint64_t number) { arguments.timeoutSeconds = static_cast<double>(number); });
  inject.add_flag("--allow-uncontained", arguments.allowUncontained,
                  "On a GPU, let kernels that cannot be contained run on corrupt data");
  addQuietFlag(inject, "Show no progress");
  inject.footer("Example: twofold inject --scheme none --trials 200 --report c.json -- ./app");
  return inject;
}

CLI::App& addCompile(CLI::App& app, CompileArguments& arguments) {
  CLI::App& compile =
      *app.add_subcommand("compile", "Transform an OpenCL C or .ptx file and explain each kernel");
  compile.add_option("file", arguments.file, "The source")->required()->type_name("FILE");
  addOptions(compile, arguments.options, {Kernels});
  addConfiguration(compile, arguments.options);
  compile.add_option("-o,--output", arguments.output, "Instead of the standard output")
      ->type_name("FILE");
  compile.add_option("--target", arguments.target, join(targetNames(), ", "))
      ->capture_default_str();
  compile.add_option("-D", arguments.defines, "Define a macro")->allow_extra_args(false);
  compile.add_option("-I", arguments.includeDirectories, "Search a directory for includes")
      ->allow_extra_args(false);
  compile.add_option("--build-options", arguments.buildOptions, "As for clBuildProgram");
  compile.footer("Example: twofold compile blur.cl -DRADIUS=2 -o blur.protected.cl");
  return compile;
}

CLI::App& addDevices(CLI::App& app, DevicesArguments& arguments) {
  CLI::App& devices =
      *app.add_subcommand("devices", "Show each device's units, and what cannot work here");
  addOptions(devices, arguments.options, {Units});
  devices.footer("Example: twofold devices --split gpc");
  return devices;
}

CLI::App& addBench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& bench = *app.add_subcommand("bench", kBenchHelp);
  addBenchFlags(bench, arguments);
  return bench;
}

CLI::App& addReport(CLI::App& app, ReportArguments& arguments) {
  CLI::App& report =
      *app.add_subcommand("report", "Show records of runs, watches, screens and campaigns");
  report.add_option("files", arguments.files, "The records, or folders of them")
      ->required()
      ->type_name("FILE");
  addFileOption(report, "--html", arguments.html, "Write one self-contained page");
  addFileOption(report, "--json", arguments.json, "Write the merged shards of one campaign");
  report
      .add_option("--coverage", arguments.coverage,
                  "Propose buffers to guard for this share of wrong results; default 99")
      ->type_name("PERCENT");
  addCriteria(report, arguments.criteria);
  report.footer("Example: twofold report run.json shard-*.json --html report.html");
  return report;
}

CLI::App& addScreen(CLI::App& app, ScreenArguments& arguments) {
  CLI::App& screen = *app.add_subcommand("screen", "Test every unit against the others");
  screen.add_option("--device", arguments.device,
                    "A number or a part of a name from 'twofold devices'");
  screen.add_option("--seconds", arguments.seconds, "How long to test")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->capture_default_str();
  addFileOption(screen, "--quarantine", arguments.quarantineFile, "Add bad units to this list");
  addFileOption(screen, "--log", arguments.logFile, "Append events as JSON Lines");
  addFileOption(screen, "--json", arguments.json, "Write the result as JSON");
  screen.add_option("--case", arguments.cases, "Also replay a case that 'twofold watch' saved")
      ->type_name("FILE");
  screen.add_option("--fault", arguments.fault, "Make a unit wrong on purpose: unit=U[,bit=B]")
      ->type_name("SPEC");
  screen.footer("Example: twofold screen --seconds 60");
  return screen;
}

CLI::App& addReplay(CLI::App& app, ReplayArguments& arguments) {
  CLI::App& replay =
      *app.add_subcommand("replay", "Run a case that 'twofold watch' saved, unit by unit");
  replay.add_option("case", arguments.file, "A file from --save-cases")
      ->required()
      ->type_name("FILE");
  replay.add_option("--device", arguments.device,
                    "A number or a part of a name from 'twofold devices'");
  replay.add_option("--runs", arguments.runs, "How often to run it on each unit")
      ->check(CLI::Range(1, 100'000).description(""))
      ->capture_default_str();
  replay.footer("Example: twofold replay cases/mismatch-Xq3f9A.case");
  return replay;
}

CLI::App& addSchedule(CLI::App& app, ScheduleArguments& arguments) {
  CLI::App& schedule = *app.add_subcommand(
      "schedule", "Batch periodic streams to meet their deadlines with the least energy");
  schedule.add_option("plan", arguments.plan, "The streams and the costs, as TOML")
      ->required()
      ->type_name("FILE");
  addFileOption(schedule, "--json", arguments.json, "Write the schedule as JSON");
  addFileOption(schedule, "--gantt", arguments.gantt, "Write a Gantt chart as SVG");
  schedule.footer("Example: twofold schedule examples/cameras/plan.toml --gantt chart.svg");
  return schedule;
}

CLI::App& addGovern(CLI::App& app, GovernArguments& arguments) {
  CLI::App& govern = *app.add_subcommand(
      "govern", "Lower an OpenGL ES program's resolution as its energy runs out");
  addFileOption(govern, "--choices", arguments.choices, "The user's recorded choices, as CSV");
  addFileOption(govern, "--samples", arguments.samples, "Fit a power model to this CSV file");
  govern.add_option("--budget", arguments.joules, "Joules for the GPU; without it, the battery");
  govern.add_option("--gpu", arguments.gpu, "The GPU's UUID, if NVML knows several");
  govern.add_option("--cannot-charge", arguments.cannotChargeLoss,
                    "The loss of a step too sharp, such as 4; otherwise it is 1");
  govern.footer(
      "Without a program, it shows what it learns from the files.\n"
      "Example: twofold govern --choices choices.csv -- glmark2-es2");
  return govern;
}

CLI::App& addGenerate(CLI::App& app, std::string& kind) {
  CLI::App& generate =
      *app.add_subcommand("generate", "Print the man page or a shell's completions");
  generate.add_option("kind", kind, "man, bash, zsh or fish")->required()->type_name("KIND");
  generate.footer("Example: source <(twofold generate bash)");
  return generate;
}

// For completions. `value` is what stands for the option's value in help.
std::vector<std::string> choicesOf(const std::string& flag, const std::string& value) {
  const auto list = [](const auto& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  for (const OptionSpec& spec : optionTable()) {
    if (spec.flag() == flag && spec.value.placeholder == value) return list(spec.value.choices);
  }
  if (flag == "--on-mismatch") return list(kWatchPolicies);
  if (flag == "--model") return list(kModelNames);
  if (flag == "--target") return targetNames();
  if (flag == "--suite") return list(kSuiteNames);
  if (flag == "kind") return list(kGeneratedFiles);
  return {};
}

std::vector<CommandHelp> helpFor(const CLI::App& app) {
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandHelp& help = commands.emplace_back(
        CommandHelp{command->get_name(), command->get_description(), command->get_footer()});
    for (const CLI::Option* option : command->get_options()) {
      const std::string type = option->get_type_name();
      const std::string value =
          option->get_expected_max() == 0 ? "" : type.substr(0, type.find(':'));
      help.options.push_back({option->nonpositional() ? split(option->get_name(false, true), ",")
                                                      : std::vector<std::string>(),
                              value, option->get_description(),
                              choicesOf(option->get_name(), value)});
    }
  }
  return commands;
}

void refuseAutomatic(const Options& options) {
  if (mentions(options, Scheme::Automatic))
    throw UsageError("the scheme auto times a program's launches, so only 'twofold run' takes it");
}

// Adds what follows "--" to what came before it without one.
void completeProgram(std::vector<std::string>& program, std::span<char* const> fromSeparator,
                     std::string_view command) {
  if (program.empty() && !fromSeparator.empty()) fromSeparator = fromSeparator.subspan(1);
  program.insert(program.end(), fromSeparator.begin(), fromSeparator.end());
  if (program.empty())
    throw UsageError(formatted("no program to run; try 'twofold {} -- ./app'", command));
}

// What follows "run ... --" is the program's, whatever it looks like.
size_t countOwnWords(std::span<char* const> words) {
  const std::string_view name = words.size() > 1 ? words[1] : "";
  if (name != "run" && name != "watch" && name != "inject" && name != "govern") return words.size();
  return std::ranges::find(words, std::string_view("--")) - words.begin();
}

[[noreturn]] void refuseNoCommand(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  throw UsageError(
      formatted("no command; choose from {}, or see 'twofold --help'", join(names, ", ")));
}

}  // namespace

Invocation parseCommandLine(std::span<char* const> words) {
  CLI::App app("Runs each GPU kernel twice on disjoint compute units, and compares.", "twofold");
  app.set_version_flag("--version", "twofold " TWOFOLD_VERSION);
  app.require_subcommand(0, 1);
  app.footer("Example: twofold run -- ./app\nEach command has its own --help.");
  verbosity();  // Refuses a misspelt level before anything runs.
  RunArguments run;
  RunArguments watch;
  CompileArguments compile;
  DevicesArguments devices;
  BenchArguments bench;
  campaign::Arguments inject;
  ReplayArguments replay;
  ReportArguments report;
  ScreenArguments screen;
  ScheduleArguments schedule;
  GovernArguments govern;
  std::string generated;
  const CLI::App& isRun = addRun(app, run);
  const CLI::App& isWatch = addWatch(app, watch);
  const CLI::App& isStatus = addStatus(app);
  const CLI::App& isReplay = addReplay(app, replay);
  const CLI::App& isCompile = addCompile(app, compile);
  const CLI::App& isDevices = addDevices(app, devices);
  const CLI::App& isBench = addBench(app, bench);
  const CLI::App& isInject = addInject(app, inject);
  const CLI::App& isReport = addReport(app, report);
  const CLI::App& isScreen = addScreen(app, screen);
  const CLI::App& isSchedule = addSchedule(app, schedule);
  const CLI::App& isGovern = addGovern(app, govern);
  const CLI::App& isGenerate = addGenerate(app, generated);

  const size_t own = countOwnWords(words);
  if (!parseWords(app, words.first(own))) return Answered{};
  const std::span<char* const> fromSeparator = words.subspan(own);
  if (isRun) {
    completeProgram(run.command, fromSeparator, "run");
    return run;
  }
  if (isWatch) {
    completeProgram(watch.command, fromSeparator, "watch");
    return watch;
  }
  if (isInject) {
    completeProgram(inject.program.command, fromSeparator, "inject");
    refuseAutomatic(inject.program.options);
    if (inject.criteria.maxEscapes && isInject.count("--trials") == 0)
      inject.trials = campaign::trialsFor(*inject.criteria.maxEscapes, inject.model);
    return inject;
  }
  if (isGovern) {
    if (!fromSeparator.empty())
      govern.command.assign(fromSeparator.begin() + 1, fromSeparator.end());
    return govern;
  }
  if (isCompile) {
    refuseAutomatic(compile.options);
    return compile;
  }
  if (isStatus) return StatusArguments{};
  if (isDevices) return devices;
  if (isBench) return BenchWords{{words.begin() + 2, words.end()}};
  if (isReplay) return replay;
  if (isReport) return report;
  if (isScreen) return screen;
  if (isSchedule) return schedule;
  if (!isGenerate) refuseNoCommand(app);
  writeAll(STDOUT_FILENO, generateFile(generated, helpFor(app)), "the standard output");
  return Answered{};
}

}  // namespace twofold::cli
