// spawner ROUTE PREFIX,... PROGRAM ARGUMENT: starts the program through that function of the C
// library, without the variables whose names start with one of the prefixes.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

std::vector<char*> environmentWithout(const std::string& prefixes) {
  std::vector<char*> kept;
  for (char** entry = environ; *entry; ++entry) {
    bool keeps = true;
    std::istringstream list(prefixes);
    for (std::string prefix; std::getline(list, prefix, ',');)
      keeps = keeps && !std::string(*entry).starts_with(prefix);
    if (keeps) kept.push_back(*entry);
  }
  kept.push_back(nullptr);
  return kept;
}

int exitStatus(int status) { return WIFEXITED(status) ? WEXITSTATUS(status) : 1; }

int await(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child ? exitStatus(status) : 1;
}

// These take the process's own environment, which must be the same afterwards.
int startInOwnEnvironment(const std::string& route, char** command, char** kept) {
  environ = kept;
  const std::string line = std::string("'") + command[0] + "' " + command[1];
  int status = -1;
  // NOLINTBEGIN(bugprone-command-processor, cert-env33-c): these are what is tested
  if (route == "system") status = std::system(line.c_str());
  if (FILE* pipe = route == "popen" ? popen(line.c_str(), "w") : nullptr) status = pclose(pipe);
  // NOLINTEND(bugprone-command-processor, cert-env33-c)
  if (route == "execv") execv(command[0], command);
  if (route == "execvp") execvp(command[0], command);
  if (route == "execl") execl(command[0], command[0], command[1], nullptr);
  if (route == "execlp") execlp(command[0], command[0], command[1], nullptr);
  return environ == kept ? exitStatus(status) : 1;
}

}  // namespace

int main(int count, char** words) {
  if (count < 5) return 2;
  const std::string route = words[1];
  std::vector<char*> variables = environmentWithout(words[2]);
  char** kept = variables.data();
  char** command = words + 3;
  char* program = command[0];
  pid_t child = 0;
  // Twofold cannot see this one, so it is how a test really takes a variable away.
  if (route == "syscall") syscall(SYS_execve, program, command, kept);
  if (route == "execve") execve(program, command, kept);
  if (route == "execvpe") execvpe(program, command, kept);
  if (route == "execle") execle(program, program, command[1], nullptr, kept);
  if (route == "fexecve") fexecve(open(program, O_RDONLY), command, kept);
  if (route == "execveat") execveat(AT_FDCWD, program, command, kept, 0);
  if (route == "vfork") {
    // Python starts its children like this.
    // NOLINTNEXTLINE(bugprone-unsafe-functions, clang-analyzer-security.insecureAPI.vfork)
    child = vfork();
    if (child != 0) return await(child);
    execve(program, command, kept);
    _exit(1);
  }
  if (route.starts_with("posix_spawn")) {
    const auto spawn = route == "posix_spawn" ? posix_spawn : posix_spawnp;
    return spawn(&child, program, nullptr, nullptr, command, kept) == 0 ? await(child) : 1;
  }
  return startInOwnEnvironment(route, command, kept);
}
