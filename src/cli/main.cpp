// `twofold`: runs the command that the command line asks for.
#include <unistd.h>

#include "cli/command_line.h"
#include "cli/exit_status.h"
#include "monitor/status.h"

namespace twofold::cli {
namespace {

int execute(const Answered& /*answered*/) { return 0; }
int execute(const RunArguments& arguments) { return runCommand(arguments); }
int execute(const campaign::Arguments& arguments) { return campaign::run(arguments); }
int execute(const CompileArguments& arguments) { return compileCommand(arguments); }
int execute(const DevicesArguments& arguments) { return devicesCommand(arguments.options); }
int execute(const StatusArguments& /*arguments*/) {
  writeAll(STDOUT_FILENO, describeRunningJobs(), "the standard output");
  return 0;
}
int execute(const ReplayArguments& arguments) { return replayCommand(arguments); }
int execute(const ReportArguments& arguments) { return reportCommand(arguments); }
int execute(const ScreenArguments& arguments) { return screenCommand(arguments); }
int execute(const ScheduleArguments& arguments) { return scheduleCommand(arguments); }
int execute(const GovernArguments& arguments) { return governCommand(arguments); }
int execute(const BenchWords& bench) { return benchCommand(bench.words); }

}  // namespace
}  // namespace twofold::cli

int main(int argc, char** argv) {
  using namespace twofold::cli;
  return exitStatusOf([&] {
    return std::visit([](const auto& arguments) { return execute(arguments); },
                      parseCommandLine({argv, argv + argc}));
  });
}
