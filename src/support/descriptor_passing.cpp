#include "support/descriptor_passing.h"

#include <array>
#include <cstring>

#include <sys/socket.h>
#include <unistd.h>

namespace twofold {
namespace {

struct Envelope {
  explicit Envelope(std::span<char> text) : part{text.data(), text.size()} {}
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
};

}  // namespace

void sendDescriptor(const FileDescriptor& connection, std::span<char> text, int descriptor) {
  Envelope envelope(text);
  auto* attached = reinterpret_cast<cmsghdr*>(envelope.control.data());
  attached->cmsg_len = CMSG_LEN(sizeof descriptor);
  attached->cmsg_level = SOL_SOCKET;
  attached->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(attached), &descriptor, sizeof descriptor);
  sendmsg(connection.get(), &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

FileDescriptor receiveDescriptor(const FileDescriptor& connection, std::span<char> text) {
  Envelope envelope(text);
  if (TEMP_FAILURE_RETRY(recvmsg(connection.get(), &envelope.message, MSG_CMSG_CLOEXEC)) <= 0)
    return FileDescriptor();
  const cmsghdr* attached = CMSG_FIRSTHDR(&envelope.message);
  if (!attached || attached->cmsg_type != SCM_RIGHTS || attached->cmsg_len < CMSG_LEN(sizeof(int)))
    return FileDescriptor();
  int descriptor = -1;
  std::memcpy(&descriptor, CMSG_DATA(attached), sizeof descriptor);
  return FileDescriptor(descriptor);
}

}  // namespace twofold
