#include <CLI/CLI.hpp>
#include <twofold/error.h>
#include <unistd.h>

#include "bench/bench.h"
#include "campaign/program_campaign.h"
#include "cli/commands.h"
#include "cli/configuration.h"
#include "cli/manual.h"
#include "runtime/config/option_names.h"
#include "runtime/config/schemes.h"
#include "runtime/config/settings.h"
#include "support/campaign_names.h"
#include "support/choice.h"
#include "support/files.h"
#include "support/terminal.h"

namespace twofold::cli {
namespace {

constexpr uint64_t kMostTrials = 1'000'000;
constexpr std::array kGuards{"off", "auto"};

template <class Field, class Parse>
CLI::Option* addParsedOption(CLI::App& command, const char* name, const char* type,
                             const char* help, Field& field, Parse parse) {
  const auto set = [&field, parse](const std::string& text) { field = parse(text); };
  return command.add_option_function<std::string>(name, set, help)->type_name(type);
}

void addProtectionOptions(CLI::App& command, Options& options) {
  addParsedOption(
      command, "--scheme", "SCHEME",
      "diverse (the default), diverse-full, twice, intra-lds, intra-permute, inter, inter-fp, auto "
      "or none",
      options.scheme, parseScheme);
  addParsedOption(
      command, "--placement", "HOW",
      "How replicas are kept apart: auto (the default), self or partition; same is a control",
      options.placement, parsePlacement);
  const CLI::Option* hash = addParsedOption(
      command, "--hash", "HASH", "For inter-fp: default, xor or crc32", options.hash, parseHash);
  const CLI::Option* every = addParsedOption(
      command, "--fp-every", "N", "For inter-fp: stores from one comparison to the next; default 8",
      options.fpEvery, parseFpEvery);
  const CLI::Option* coverage =
      addParsedOption(command, "--coverage", "FAULTS",
                      "For auto: permanent (the default), before-commit or transient",
                      options.coverage, parseCoverage);
  addParsedOption(command, "--config", "FILE", "Choose schemes by kernel name", options.rules,
                  readConfiguration);
  // An option that changes nothing would let the user believe in a protection that is not there.
  command.final_callback([=, &options] {
    const bool chooses = mentions(options, Scheme::Automatic);
    if ((*hash || *every) && !chooses && !mentions(options, Scheme::InterFp))
      throw UsageError("--hash and --fp-every are only for the schemes inter-fp and auto");
    if (*coverage && !chooses) throw UsageError("--coverage is only for the scheme auto");
  });
}

void addSplitOption(CLI::App& command, Options& options) {
  addParsedOption(command, "--split", "PART",
                  "What stays whole on one side of a CUDA device: tpc (the default) or gpc",
                  options.split, parseSplit);
}

// An unset shell variable must not silently cost the record.
std::string checkFileName(const std::string& name) {
  return name.empty() ? "the file name is empty" : "";
}

CLI::Option* addFileOption(CLI::App& command, const char* name, std::string& file,
                           const char* help) {
  return command.add_option(name, file, help)->check(checkFileName)->type_name("FILE");
}

CLI::Option* addQuietFlag(CLI::App& command, const char* help) {
  return command.add_flag_callback("-q,--quiet", [] { setVerbosity(Verbosity::Quiet); }, help);
}

// CLI11 would wrap it round to a huge size.
std::string refuseNegative(std::string size) {
  if (size.find('-') != std::string::npos) throw CLI::ValidationError("the size is negative");
  return size;
}

// CLI11 would take "-1" and "0x10" too.
CLI::Option* addNumberOption(CLI::App& command, const char* name, std::array<uint64_t, 2> range,
                             const char* help, const std::function<void(uint64_t)>& take) {
  const auto parse = [=](const std::string& text) {
    const auto number = parseUnsigned(text);
    if (!number || *number < range[0] || *number > range[1]) {
      throw UsageError(formatted("{} is '{}', but must be a number from {} to {}", name, text,
                                 range[0], range[1]));
    }
    take(*number);
  };
  return command.add_option_function<std::string>(name, parse, help)->type_name("N");
}

CLI::Option* addVerboseFlag(CLI::App& command, const char* help) {
  return command.add_flag_callback("-v,--verbose", [] { setVerbosity(Verbosity::Verbose); }, help);
}

void addProgram(CLI::App& command, Options& options, std::vector<std::string>& program) {
  addProtectionOptions(command, options);
  addSplitOption(command, options);
  command.add_flag("--checkpoint", options.checkpoint,
                   "Save what a launch updates in place, so that it can be recovered");
  command
      .add_option_function<std::string>(
          "--guard",
          [&](const std::string& name) {
            options.guardAll = parseChoice<bool>("guard", name, kGuards);
          },
          "auto: checksum every buffer from its last write until it is used")
      ->type_name("WHAT");
  command.add_option("command", program, "The program and its arguments, after --")
      ->type_name("PROGRAM");
  command.positionals_at_end();
}

CLI::App& addRun(CLI::App& app, RunArguments& arguments) {
  CLI::App& run = *app.add_subcommand("run", "Protect an unmodified program");
  Options& options = arguments.options;
  addProgram(run, options, arguments.command);
  addParsedOption(run, "--on-mismatch", "POLICY",
                  "recover (the default), stop, or continue with a result that may be wrong",
                  options.onMismatch, parsePolicy);
  addNumberOption(run, "--deadline", {1, INT32_MAX},
                  "Milliseconds after which a launch counts as hung",
                  [&](uint64_t milliseconds) { options.deadline.emplace(milliseconds); });
  addFileOption(run, "--quarantine", options.quarantineFile, "Keep bad units out across runs");
  addFileOption(run, "--log", options.logFile, "Append events as JSON Lines");
  addFileOption(run, "--report", arguments.report, "Write the run record as JSON");
  run.add_flag("--require-all", arguments.requireAll,
               "Exit with 87 if a launch went unprotected, or none was seen");
  run.add_option_function<std::string>(
         "--fault",
         [&](const std::string& spec) {
           parseFaultSpec(spec);
           arguments.options.fault = spec;
         },
         "Plant a bit flip: any of kernel=NAME,launch=N|all,replica=R,unit=U,group=G,bit=B")
      ->type_name("SPEC");
  run.add_option_function<uint64_t>(
         "--mirror-limit", [&](uint64_t bytes) { arguments.options.mirrorLimit = bytes; },
         "The most device memory that mirrors may take in each process, such as 512MiB")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->transform(refuseNegative)
      ->type_name("SIZE");
  CLI::Option* bundle =
      addFileOption(run, "--bundle", options.bundle,
                    "Take the kernels from this bundle, with no compiler, and refuse any other")
          ->type_name("DIRECTORY");
  run.add_flag("--freeze", options.freeze, "Add the kernels that the bundle lacks to it")
      ->needs(bundle);
  addVerboseFlag(run, "Also show the environment, the devices and each compilation")
      ->excludes(
          addQuietFlag(run, "Say nothing if every launch was protected and there was no fault"));
  run.footer(
      "Example: twofold run --report r.json -- clblast_test_xgemv\n"
      "Example: twofold run --bundle kernels --freeze -- ./app");
  return run;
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
  addProgram(inject, arguments.program.options, arguments.program.command);
  addParsedOption(inject, "--model", "MODEL",
                  "transient (the default), permanent, common-cause or memory", arguments.model,
                  parseModel);
  addNumberOption(inject, "--trials", {1, kMostTrials}, "How many faults; default 100",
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
  addProtectionOptions(compile, arguments.options);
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

CLI::App& addBench(CLI::App& app, bench::Arguments& arguments) {
  CLI::App& command = *app.add_subcommand("bench", "Time the schemes against the original kernels");
  command.add_option("--suite", arguments.suite, join(bench::suiteNames(), ", "))
      ->capture_default_str();
  command.add_option("--json", arguments.json, "Write the results as JSON")->type_name("FILE");
  command.add_option("--device", arguments.device,
                     "A number or a part of a name from 'twofold devices'");
  command.add_option("--case", arguments.onlyCase, "Only the case of this name");
  addNumberOption(command, "--faults", {1, kMostTrials},
                  "For the suite faults: activated ones in each cell",
                  [&](uint64_t number) { arguments.faults = number; });
  command
      .add_option("--records", arguments.records,
                  "For the suite faults: write each cell's record here")
      ->type_name("DIRECTORY");
  command.add_option("--cell", arguments.onlyCell, "For the suite faults: only this MODEL-SCHEME");
  command.add_flag("--quick", arguments.quick,
                   "Tiny sizes: checks the suite, measures nothing useful");
  addVerboseFlag(command, "Show each case as it ends, in the suites that run in this process");
  command.footer("Example: twofold bench --suite diverse --json b.json");
  return command;
}

CLI::App& addReport(CLI::App& app, ReportArguments& arguments) {
  CLI::App& report = *app.add_subcommand("report", "Show and merge records of runs and campaigns");
  report.add_option("files", arguments.files, "The records")->required()->type_name("FILE");
  addFileOption(report, "--html", arguments.html, "Write one self-contained page");
  addFileOption(report, "--json", arguments.json, "Write the merged shards of one campaign");
  report
      .add_option("--coverage", arguments.coverage,
                  "Propose buffers to guard for this share of wrong results; default 99")
      ->type_name("PERCENT");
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
  screen.add_option("--fault", arguments.fault, "Make a unit wrong on purpose: unit=U[,bit=B]")
      ->type_name("SPEC");
  screen.footer("Example: twofold screen --seconds 60");
  return screen;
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

std::vector<CommandHelp> helpFor(const CLI::App& app) {
  const auto list = [](const auto& names) {
    return std::vector<std::string>(names.begin(), names.end());
  };
  // By the option's name, or by that of its value.
  const std::map<std::string, std::vector<std::string>> choices{
      {"--scheme", list(kSchemes)},       {"--placement", list(kPlacements)},
      {"--hash", list(kHashes)},          {"--split", list(kSplits)},
      {"--on-mismatch", list(kPolicies)}, {"--guard", list(kGuards)},
      {"--model", list(kModelNames)},     {"--target", targetNames()},
      {"--suite", bench::suiteNames()},   {"FAULTS", list(kCoverages)},
      {"KIND", list(kGeneratedFiles)}};
  std::vector<CommandHelp> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandHelp& help = commands.emplace_back(
        CommandHelp{command->get_name(), command->get_description(), command->get_footer()});
    for (const CLI::Option* option : command->get_options()) {
      const std::string type = option->get_type_name();
      const std::string value =
          option->get_expected_max() == 0 ? "" : type.substr(0, type.find(':'));
      const auto known = choices.find(choices.contains(value) ? value : option->get_name());
      help.options.push_back({option->nonpositional() ? split(option->get_name(false, true), ",")
                                                      : std::vector<std::string>(),
                              value, option->get_description(),
                              known == choices.end() ? std::vector<std::string>() : known->second});
    }
  }
  return commands;
}

void refuseAutomatic(const Options& options) {
  if (mentions(options, Scheme::Automatic))
    throw UsageError("the scheme auto times a program's launches, so only 'twofold run' takes it");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Runs each GPU kernel twice on disjoint compute units, and compares.", "twofold");
  app.set_version_flag("--version", "twofold " TWOFOLD_VERSION);
  app.require_subcommand(0, 1);
  verbosity();  // Refuses a misspelt level before anything runs.
  RunArguments runArguments;
  CompileArguments compileArguments;
  bench::Arguments benchArguments;
  const CLI::App& run = addRun(app, runArguments);
  const CLI::App& compile = addCompile(app, compileArguments);
  Options deviceOptions;
  CLI::App& devices =
      *app.add_subcommand("devices", "Show each device's units, and what cannot work here");
  addSplitOption(devices, deviceOptions);
  devices.footer("Example: twofold devices --split gpc");
  const CLI::App& benchmark = addBench(app, benchArguments);
  campaign::Arguments injectArguments;
  const CLI::App& inject = addInject(app, injectArguments);
  ReportArguments reportArguments;
  const CLI::App& report = addReport(app, reportArguments);
  ScreenArguments screenArguments;
  const CLI::App& screen = addScreen(app, screenArguments);
  ScheduleArguments scheduleArguments;
  const CLI::App& schedule = addSchedule(app, scheduleArguments);
  GovernArguments governArguments;
  const CLI::App& govern = addGovern(app, governArguments);
  std::string generated;
  const CLI::App& generate = addGenerate(app, generated);
  app.footer("Example: twofold run -- ./app\nEach command has its own --help.");

  // What follows "run ... --" is the program's, whatever it looks like.
  char** const end = argv + argc;
  const std::string_view name = argc > 1 ? argv[1] : "";
  char** const separator = name == "run" || name == "inject" || name == "govern"
                               ? std::find(argv, end, std::string_view("--"))
                               : end;
  try {
    app.parse(static_cast<int>(separator - argv), argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    throw UsageError(formatted("{}; see 'twofold --help'", error.what()));
  }
  if (run || inject) {
    std::vector<std::string>& command =
        run ? runArguments.command : injectArguments.program.command;
    if (separator != end) command.insert(command.end(), separator + (command.empty() ? 1 : 0), end);
    if (command.empty())
      throw UsageError(formatted("no program to run; try 'twofold {} -- ./app'", name));
    if (inject) refuseAutomatic(injectArguments.program.options);
    return run ? runCommand(runArguments) : campaign::run(injectArguments);
  }
  refuseAutomatic(compileArguments.options);
  if (compile) return compileCommand(compileArguments);
  if (devices) return devicesCommand(deviceOptions);
  if (benchmark) return bench::run(benchArguments);
  if (report) return reportCommand(reportArguments);
  if (screen) return screenCommand(screenArguments);
  if (schedule) return scheduleCommand(scheduleArguments);
  if (govern) return governCommand(governArguments, {std::min(separator + 1, end), end});
  const std::vector<CommandHelp> commands = helpFor(app);
  if (generate) {
    writeAll(STDOUT_FILENO, generateFile(generated, commands), "the standard output");
    return 0;
  }
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &CommandHelp::name);
  throw UsageError(
      formatted("no command; choose from {}, or see 'twofold --help'", join(names, ", ")));
}

}  // namespace
}  // namespace twofold::cli

int main(int argc, char** argv) {
  try {
    return twofold::cli::dispatch(argc, argv);
  } catch (const twofold::FaultDetected& fault) {
    twofold::printMessage(fault.what());
    return twofold::kExitMismatch;
  } catch (const std::exception& error) {
    twofold::printMessage(error.what());
    return twofold::kExitOwnError;
  }
}
