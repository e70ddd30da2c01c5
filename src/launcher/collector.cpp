#include "launcher/collector.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <random>

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "launcher/blocked_signals.h"
#include "record/journal_entry.h"
#include "record/journal_reader.h"

namespace twofold {
namespace {

// Anyone can connect and then say nothing. Past this many, the longest silent is dropped.
constexpr size_t kMostConnections = 256;

RunAddress::Word randomWord() {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::random_device random;
  RunAddress::Word word{};
  for (char& digit : word) digit = kDigits[random() % kDigits.size()];
  return word;
}

// It takes as long for a near miss as for any other.
bool isSameSecret(const RunAddress::Word& one, const RunAddress::Word& other) {
  int difference = 0;
  for (size_t index = 0; index < one.size(); ++index) difference |= one.at(index) ^ other.at(index);
  return difference == 0;
}

FileDescriptor listenAt(const SocketAddress& address) {
  FileDescriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const bool listening = address.length != 0 && listener &&
                         bind(listener.get(), address.get(), address.length) == 0 &&
                         listen(listener.get(), SOMAXCONN) == 0;
  return listening ? std::move(listener) : FileDescriptor();
}

// It is smaller under a limit on file sizes, which a larger one would answer with a signal.
FileDescriptor createMemoryFile(size_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0) size = std::min<rlim_t>(size, limit.rlim_cur);
  FileDescriptor file(memfd_create("twofold-journal", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0) return FileDescriptor();
  // If a process could shrink it, reading it would crash the run.
  fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK);
  return file;
}

void sendMemory(const FileDescriptor& connection, RunAddress::Word proof, int memory) {
  iovec part{proof.data(), proof.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof memory)> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  auto* attached = reinterpret_cast<cmsghdr*>(control.data());
  attached->cmsg_len = CMSG_LEN(sizeof memory);
  attached->cmsg_level = SOL_SOCKET;
  attached->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(attached), &memory, sizeof memory);
  sendmsg(connection.get(), &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

Collector::Collector(const std::filesystem::path& socketPath)
    : address_{randomWord(), randomWord(), randomWord(), socketPath},
      boardFile_(createMemoryFile(sizeof(NoticeBoard))),
      board_(SharedMemory::ofFile(boardFile_.get())) {
  for (const SocketAddress& address : address_.sockets()) {
    if (FileDescriptor listener = listenAt(address)) listeners_.push_back(std::move(listener));
  }
  if (listeners_.empty()) throwSystemError("cannot create a socket for the run record");
  // It is the key that keeps strangers out. A process of the run may have changed its user.
  if (!socketPath.empty()) chmod(socketPath.c_str(), DEFFILEMODE);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throwSystemError("cannot create a pipe");
  stopPipe_ = {FileDescriptor(ends[0]), FileDescriptor(ends[1])};

  const BlockedSignals blocked;
  thread_ = std::thread([this] { serve(); });
}

Collector::~Collector() {
  stopPipe_[1] = FileDescriptor();
  thread_.join();
}

void Collector::serve() {
  std::deque<FileDescriptor> connections;
  for (;;) {
    std::vector<pollfd> waits{{.fd = stopPipe_[0].get(), .events = POLLIN}};
    for (const FileDescriptor& each : listeners_) waits.push_back({each.get(), POLLIN});
    const size_t firstConnection = waits.size();
    for (const FileDescriptor& each : connections) waits.push_back({each.get(), POLLIN});
    if (poll(waits.data(), waits.size(), -1) < 0) continue;
    if (waits[0].revents != 0) return;

    for (size_t index = 0; index < connections.size(); ++index) {
      if (waits[firstConnection + index].revents != 0)
        answer(std::exchange(connections[index], FileDescriptor()));
    }
    std::erase_if(connections, [](const FileDescriptor& each) { return !each; });
    for (size_t index = 1; index < firstConnection; ++index) {
      if (waits[index].revents == 0) continue;
      FileDescriptor connection(accept4(waits[index].fd, nullptr, nullptr, SOCK_CLOEXEC));
      const bool full = connection ? connections.size() == kMostConnections : errno == EMFILE;
      if (full && !connections.empty()) connections.pop_front();
      if (connection) connections.push_back(std::move(connection));
    }
  }
}

void Collector::answer(const FileDescriptor& connection) {
  RunRequest request;
  if (recv(connection.get(), &request, sizeof request, MSG_DONTWAIT) !=
          static_cast<ssize_t>(sizeof request) ||
      !isSameSecret(request.key, address_.key)) {
    return;
  }
  if (request.kind == RunRequest::Kind::Board)
    return sendMemory(connection, address_.proof, boardFile_.get());
  const FileDescriptor file = createMemoryFile(kJournalSegmentBytes);
  SharedMemory segment = SharedMemory::ofFile(file.get());
  const std::scoped_lock lock(mutex_);
  if (!segment) {
    refusedSegment_ = true;
    return;
  }
  segments_.push_back(std::move(segment));
  sendMemory(connection, address_.proof, file.get());
}

size_t Collector::bytesRecorded() const {
  const std::scoped_lock lock(mutex_);
  ends_.resize(segments_.size());
  size_t bytes = 0;
  for (size_t index = 0; index < segments_.size(); ++index) {
    ends_[index] = endOfEntries(segments_[index].bytes(), ends_[index]);
    bytes += ends_[index];
  }
  return bytes;
}

RunRecord Collector::read() const {
  std::vector<std::span<const std::byte>> segments;
  const bool hasBoard = board_.bytes().size() == sizeof(NoticeBoard);
  bool lacksMemory = !hasBoard;
  {
    const std::scoped_lock lock(mutex_);
    for (const SharedMemory& segment : segments_) segments.emplace_back(segment.bytes());
    lacksMemory |= refusedSegment_;
  }
  JournalReader reader;
  for (const auto segment : segments) reader.merge(segment);
  RunRecord record = reader.record();
  if (hasBoard) reinterpret_cast<const NoticeBoard*>(board_.bytes().data())->mergeInto(record);
  if (lacksMemory) {
    record.gaps.emplace_back(
        "Twofold got too little memory for the record, so launches may be missing; see ulimit -a");
  }
  return record;
}

}  // namespace twofold
