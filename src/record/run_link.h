// How a process reaches the `twofold run` above it, which hands it memory for its journal. Nothing
// lives in a file or in an inherited descriptor, so a change of user, closed descriptors and a
// full or cleaned TMPDIR lose nothing.
//
// Anyone can connect to the socket. So the process sends a key, and the run answers with a proof;
// both are known only from the environment, which other users cannot read.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include <sys/socket.h>
#include <sys/un.h>

#include "record/notice_board.h"
#include "record/shared_memory.h"

namespace twofold {

/// Holds RunAddress::text.
inline constexpr const char* kRunVariable = "TWOFOLD_RUN";

struct SocketAddress {
  sockaddr_un name{};
  socklen_t length = 0;

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }
};

struct RunAddress {
  /// Random hexadecimal digits.
  using Word = std::array<char, 32>;

  Word name{};
  Word key{};
  Word proof{};
  /// A second socket, for a process in another network namespace. It may be empty.
  std::string path;

  static std::optional<RunAddress> parse(std::string_view text);
  std::string text() const;
  /// The abstract one first. The length of an absent one is 0.
  std::array<SocketAddress, 2> sockets() const;
};

/// The answer is the proof, with the descriptor of the memory attached.
struct RunRequest {
  enum class Kind : uint8_t { Board, Journal };

  RunAddress::Word key{};
  Kind kind = Kind::Board;
};

/// Safe for several threads. Once it is made it allocates nothing, so a child of vfork may use it.
class RunLink {
 public:
  /// Takes hold of the notice board at once, while the process still can.
  explicit RunLink(RunAddress address);

  /// The run whose address is in the environment at the first call. Null outside a run.
  static const RunLink* ofProcess();

  /// Zeroed memory that the run reads as part of a journal. Empty if it cannot be had.
  SharedMemory newJournalSegment() const;
  /// False only if it is certain that a new process could not get through.
  bool isReachable() const;
  /// Does nothing if the run was out of reach from the start.
  void post(NoticeBoard::Kind kind, std::initializer_list<std::string_view> parts) const;

 private:
  SharedMemory request(RunRequest::Kind kind) const;

  RunAddress address_;
  SharedMemory board_;
};

}  // namespace twofold
