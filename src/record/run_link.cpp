#include "record/run_link.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <unistd.h>

#include "support/files.h"
#include "support/text.h"

namespace twofold {
namespace {

// The run answers at once unless it was stopped, and the program must not wait for ever then.
constexpr timeval kPatience{.tv_sec = 30};

// With errno set if it is empty.
FileDescriptor connectTo(const SocketAddress& address) {
  FileDescriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection) return connection;
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    setsockopt(connection.get(), SOL_SOCKET, option, &kPatience, sizeof kPatience);
  if (TEMP_FAILURE_RETRY(connect(connection.get(), address.get(), address.length)) != 0)
    return FileDescriptor();
  return connection;
}

FileDescriptor receiveMemory(const FileDescriptor& connection, const RunAddress::Word& proof) {
  RunAddress::Word answer{};
  iovec part{answer.data(), answer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  if (TEMP_FAILURE_RETRY(recvmsg(connection.get(), &message, MSG_CMSG_CLOEXEC)) <= 0)
    return FileDescriptor();
  const cmsghdr* attached = CMSG_FIRSTHDR(&message);
  if (!attached || attached->cmsg_type != SCM_RIGHTS || attached->cmsg_len < CMSG_LEN(sizeof(int)))
    return FileDescriptor();
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(attached), sizeof descriptor);
  FileDescriptor memory(descriptor);
  return answer == proof ? std::move(memory) : FileDescriptor();
}

}  // namespace

std::optional<RunAddress> RunAddress::parse(std::string_view text) {
  RunAddress address;
  for (Word* word : {&address.name, &address.key, &address.proof}) {
    if (text.size() <= word->size() || text[word->size()] != ':') return std::nullopt;
    text.remove_prefix(text.copy(word->data(), word->size()) + 1);
  }
  address.path = text;
  return address;
}

std::string RunAddress::text() const {
  std::string text;
  for (const Word& word : {name, key, proof}) text.append(word.data(), word.size()).append(":");
  return text + path;
}

std::array<SocketAddress, 2> RunAddress::sockets() const {
  constexpr std::string_view kPrefix{"\0twofold-", 9};
  constexpr size_t kStart = offsetof(sockaddr_un, sun_path);
  std::array<SocketAddress, 2> sockets{};
  auto& [abstract, named] = sockets;
  abstract.name.sun_family = named.name.sun_family = AF_UNIX;
  std::ranges::copy(name, std::ranges::copy(kPrefix, abstract.name.sun_path).out);
  abstract.length = kStart + kPrefix.size() + name.size();
  if (!path.empty() && path.size() < sizeof named.name.sun_path) {
    std::ranges::copy(path, named.name.sun_path);
    named.length = static_cast<socklen_t>(kStart + path.size() + 1);
  }
  return sockets;
}

RunLink::RunLink(RunAddress address)
    : address_(std::move(address)), board_(request(RunRequest::Kind::Board)) {}

const RunLink* RunLink::ofProcess() {
  // Never destroyed: programs use the device, and start children, from their own exit handlers.
  static const RunLink* const link = []() -> const RunLink* {
    const auto address = RunAddress::parse(environmentValue(kRunVariable).value_or(""));
    return address ? new RunLink(*address) : nullptr;
  }();
  return link;
}

SharedMemory RunLink::request(RunRequest::Kind kind) const {
  const RunRequest request{address_.key, kind};
  for (const SocketAddress& address : address_.sockets()) {
    const FileDescriptor connection = connectTo(address);
    if (!connection ||
        TEMP_FAILURE_RETRY(send(connection.get(), &request, sizeof request, MSG_NOSIGNAL)) < 0) {
      continue;
    }
    return SharedMemory::ofFile(receiveMemory(connection, address_.proof).get());
  }
  return {};
}

SharedMemory RunLink::newJournalSegment() const { return request(RunRequest::Kind::Journal); }

bool RunLink::isReachable() const {
  // An exec may free descriptors.
  return std::ranges::any_of(address_.sockets(), [](const SocketAddress& address) {
    return connectTo(address) || errno == EMFILE;
  });
}

void RunLink::post(NoticeBoard::Kind kind, std::initializer_list<std::string_view> parts) const {
  if (board_.bytes().size() >= sizeof(NoticeBoard))
    reinterpret_cast<NoticeBoard*>(board_.bytes().data())->post(kind, parts);
}

}  // namespace twofold
