#include "monitor/metrics_server.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <netdb.h>
#include <twofold/error.h>

#include "launcher/blocked_signals.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/text.h"

namespace twofold {
namespace {

void* findInLibrary(const char* name) {
  static void* const library = dlopen("libmicrohttpd.so.12", RTLD_NOW | RTLD_LOCAL);
  void* function = library ? dlsym(library, name) : nullptr;
  if (!function)
    throw UsageError(
        "--metrics-listen needs libmicrohttpd.so.12; install libmicrohttpd12, or use "
        "--metrics-file");
  return function;
}

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name
#define TWOFOLD_FUNCTION(name) decltype(&::name) name = decltype(&::name)(findInLibrary(#name))
  TWOFOLD_FUNCTION(MHD_start_daemon);
  TWOFOLD_FUNCTION(MHD_stop_daemon);
  TWOFOLD_FUNCTION(MHD_create_response_from_buffer);
  TWOFOLD_FUNCTION(MHD_add_response_header);
  TWOFOLD_FUNCTION(MHD_queue_response);
  TWOFOLD_FUNCTION(MHD_destroy_response);
#undef TWOFOLD_FUNCTION
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

FileDescriptor listenAt(const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  // Other exporters take ":PORT" for all interfaces. Here that must be said.
  if (host.empty()) host = "127.0.0.1";
  const std::string port = address.substr(colon + 1);
  parseNumber("the port of --metrics-listen", port, 1, UINT16_MAX);

  const std::string failure = "--metrics-listen: cannot listen at " + address;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0)
    throw UsageError(failure + ": " + gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> first(found, freeaddrinfo);
  FileDescriptor listener(socket(first->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // The node's next job must not have to wait for this one's connections to time out.
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), first->ai_addr, first->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0) {
    throwSystemError(failure);
  }
  return listener;
}

MHD_Result answer(void* server, MHD_Connection* connection, const char* path, const char* method,
                  const char* /*version*/, const char* /*upload*/, size_t* /*uploadSize*/,
                  void** /*state*/) {
  const std::string_view verb = method;
  const bool isFound = path == std::string_view("/metrics") && (verb == "GET" || verb == "HEAD");
  std::string body =
      isFound ? static_cast<const MetricsServer*>(server)->published() : "GET /metrics\n";
  const Library& http = library();
  MHD_Response* response =
      http.MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY);
  if (!response) return MHD_NO;
  http.MHD_add_response_header(response, "Content-Type",
                               "text/plain; version=0.0.4; charset=utf-8");
  const MHD_Result result =
      http.MHD_queue_response(connection, isFound ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND, response);
  http.MHD_destroy_response(response);
  return result;
}

}  // namespace

MetricsServer::MetricsServer(const std::string& address) {
  // Idle clients must not use up the descriptors that the run's record needs.
  constexpr unsigned kMostConnections = 32;
  constexpr unsigned kIdleSeconds = 10;
  const FileDescriptor listener = listenAt(address);
  const Library& http = library();
  const BlockedSignals blocked;
  // The library closes the descriptor that it is given.
  daemon_ = {http.MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr,
                                   answer, this, MHD_OPTION_LISTEN_SOCKET,
                                   fcntl(listener.get(), F_DUPFD_CLOEXEC, 0),
                                   MHD_OPTION_CONNECTION_LIMIT, kMostConnections,
                                   MHD_OPTION_CONNECTION_TIMEOUT, kIdleSeconds, MHD_OPTION_END),
             http.MHD_stop_daemon};
  if (!daemon_) throwSystemError("--metrics-listen: cannot serve at " + address);
}

void MetricsServer::publish(std::string metrics) {
  const std::scoped_lock lock(mutex_);
  metrics_ = std::move(metrics);
}

std::string MetricsServer::published() const {
  const std::scoped_lock lock(mutex_);
  return metrics_;
}

}  // namespace twofold
