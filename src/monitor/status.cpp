#include "monitor/status.h"

#include <random>
#include <set>

#include <twofold/error.h>
#include <unistd.h>

#include "record/run_link.h"
#include "report/phrases.h"
#include "report/run_reader.h"
#include "report/sampling.h"
#include "report/table.h"
#include "report/wrapping.h"
#include "support/text.h"

namespace twofold {
namespace {

// Either end may have been stopped.
constexpr timeval kPatience{.tv_sec = 3};

// A name goes on with the process's id, and a random number for those in other namespaces.
std::string prefixOfNames() { return formatted("twofold-status-{}-", geteuid()); }

SocketAddress addressOf(const std::string& name) {
  SocketAddress address;
  address.name.sun_family = AF_UNIX;
  const size_t length = name.copy(&address.name.sun_path[1], sizeof address.name.sun_path - 1);
  address.length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  return address;
}

void limitWaits(const FileDescriptor& connection) {
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(connection.get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
}

bool leadsToOwnUser(const FileDescriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

std::set<std::string> namesOfJobs() {
  const std::string start = "@" + prefixOfNames();
  std::set<std::string> names;
  for (const std::string& word : split(readFile("/proc/net/unix"), " \n")) {
    if (word.starts_with(start)) names.insert(word.substr(1));
  }
  return names;
}

std::string describeElapsed(double seconds) {
  const auto whole = static_cast<uint64_t>(seconds);
  return formatted("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

struct Listing {
  std::vector<TableRow> rows{
      {"pid", "mode", "elapsed", "launches", "compared", "faults", "command"}};
  std::string remarks;

  void add(const std::string& process, const RunOutcome& outcome) {
    constexpr size_t kLongestCommand = 40;
    const WorkTotals work = totalsOf(outcome.record);
    rows.push_back({process, outcome.watch ? "watch" : "run",
                    describeElapsed(outcome.elapsedSeconds.value_or(0)),
                    std::to_string(work.launches), describeShare(work.comparedShare()),
                    std::to_string(faultCountsOf(outcome).detected),
                    fitted(describeCommand(outcome.command), kLongestCommand)});
    if (const std::string units = describeBadUnits(outcome.record); !units.empty())
      remarks += printable(formatted("job {}: bad: {}", process, units)) + "\n";
    if (!outcome.record.gaps.empty())
      remarks +=
          printable(formatted("job {}: not seen: {}", process, outcome.record.gaps.front())) + "\n";
  }
};

void ask(const std::string& name, Listing& listing) {
  const size_t start = prefixOfNames().size();
  const std::string process = printable(name.substr(start, name.find('-', start) - start));
  const FileDescriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection) throwSystemError("cannot create a socket");
  limitWaits(connection);
  const SocketAddress address = addressOf(name);
  // It has just ended, or it is a stranger's.
  if (connect(connection.get(), address.get(), address.length) != 0 || !leadsToOwnUser(connection))
    return;
  try {
    listing.add(process, readRunRecord(JsonField::parse(readAll(connection.get(), name), name)));
  } catch (const UsageError&) {
    listing.remarks +=
        formatted("job {} does not answer; it may be suspended, or just ending\n", process);
  }
}

}  // namespace

StatusListener::StatusListener()
    : listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const SocketAddress address =
      addressOf(formatted("{}{}-{:08x}", prefixOfNames(), getpid(), std::random_device()()));
  if (bind(listener_.get(), address.get(), address.length) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0)
    listener_ = FileDescriptor();
}

void StatusListener::answer(const std::function<std::string()>& record) const {
  const FileDescriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!connection || !leadsToOwnUser(connection)) return;
  limitWaits(connection);
  const std::string text = record();
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t sent = send(connection.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent <= 0) return;
    rest.remove_prefix(static_cast<size_t>(sent));
  }
}

std::string describeRunningJobs() {
  Listing listing;
  for (const std::string& name : namesOfJobs()) ask(name, listing);
  if (listing.rows.size() > 1) return formatTable(listing.rows, "rlrrrrl") + listing.remarks;
  return listing.remarks.empty() ? "no job of yours runs under Twofold on this machine\n"
                                 : listing.remarks;
}

}  // namespace twofold
