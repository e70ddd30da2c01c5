#include "compiler/resource_limits.h"

#include <algorithm>
#include <csignal>
#include <tuple>

#include <sys/resource.h>
#include <unistd.h>

#include "manifest/request.h"

namespace twofold::compiler {
namespace {

constexpr rlim_t kMostBytes = rlim_t{8} << 30;
constexpr rlim_t kMostStackBytes = rlim_t{8} << 20;

std::string answer;
uintptr_t stackEnd = 0;

rlim_t lowerLimit(int resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
  return limit.rlim_cur;
}

// Any other fault happens again, with the default action.
void answerIfOverflow(int, siginfo_t* fault, void*) {
  // The environment takes some of the stack, and a frame may reach far past its end.
  constexpr uintptr_t kMargin = 2 << 20;
  if (reinterpret_cast<uintptr_t>(fault->si_addr) - (stackEnd - kMargin) > 2 * kMargin) return;
  std::ignore = write(STDOUT_FILENO, answer.data(), answer.size());
  _exit(0);
}

}  // namespace

void limitResources() {
  lowerLimit(RLIMIT_DATA, kMostBytes);
  stackEnd = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
             lowerLimit(RLIMIT_STACK, kMostStackBytes);
  answer = encode(CompileResult{
      .error = "error: an expression or a statement nests too deeply for the compiler's stack",
      .reproducible = false});
  static std::array<char, 1 << 16> spare;
  const stack_t stack{.ss_sp = spare.data(), .ss_size = spare.size()};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = answerIfOverflow;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace twofold::compiler
