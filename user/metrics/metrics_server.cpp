#include "metrics/metrics_server.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <microhttpd.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>

#include "base/text.h"

namespace infertrace {
namespace {

constexpr unsigned kMaxClients = 128;
constexpr unsigned kMaxClientsOfOneAddress = 32;
constexpr unsigned kPatienceS = 10;
constexpr std::size_t kMaxBytesInSending = 32U << 20;
constexpr const char* kExample = "write it like 127.0.0.1:9863, or 0.0.0.0:9863 for every interface";

using Page = std::shared_ptr<const std::string>;

// Each client is served once.
struct Client {
  Page page;
  bool is_served = false;
};

Client& client_of(MHD_Connection* connection) {
  return *static_cast<Client*>(
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context);
}

MHD_Result reply(MHD_Connection* connection, unsigned status, std::string_view body) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the library only reads it
  MHD_Response* response =
      MHD_create_response_from_buffer(body.size(), const_cast<char*>(body.data()), MHD_RESPMEM_PERSISTENT);
  MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
  MHD_add_response_header(response, "Connection", "close");
  const MHD_Result queued = MHD_queue_response(connection, status, response);
  MHD_destroy_response(response);
  return queued;
}

}  // namespace

struct MetricsServer::Callbacks {
  static MHD_Result answer(void* self, MHD_Connection* connection, const char* url, const char* method,
                           const char* /*version*/, const char* /*body*/, std::size_t* /*body_size*/,
                           void** request) {
    auto& server = *static_cast<MetricsServer*>(self);
    const std::string_view path = url;
    if (method != std::string_view("GET") && method != std::string_view("HEAD")) {
      return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET\n");
    }
    if (path == "/healthz") {
      *request = self;
      return server.pages_.is_healthy()
                 ? reply(connection, MHD_HTTP_OK, "ok\n")
                 : reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the tracer is stuck\n");
    }
    if (path != "/metrics") {
      return reply(connection, MHD_HTTP_NOT_FOUND, "infertrace serves /metrics and /healthz\n");
    }
    const Page& page = client_of(connection).page = server.metrics_page();
    *request = page ? self : nullptr;
    return page ? reply(connection, MHD_HTTP_OK, *page)
                : reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "too many clients are reading slowly\n");
  }

  static void answered(void* /*self*/, MHD_Connection* connection, void** request,
                       MHD_RequestTerminationCode code) {
    client_of(connection).is_served = *request != nullptr && code == MHD_REQUEST_TERMINATED_COMPLETED_OK;
  }

  static void connected(void* self, MHD_Connection* /*connection*/, void** context,
                        MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
      *context = std::make_unique<Client>().release();
    } else if (const std::unique_ptr<Client> client(static_cast<Client*>(*context));
               !client || !client->is_served) {
      ++static_cast<MetricsServer*>(self)->bad_clients_;
    }
  }
};

Result<std::unique_ptr<MetricsServer>> MetricsServer::listen(const std::string& address) {
  const std::size_t colon = std::min(address.rfind(':'), address.size());
  std::string host = address.substr(0, colon);
  const std::string port = address.substr(std::min(colon + 1, address.size()));
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  host = host.empty() || host == "localhost" ? "127.0.0.1" : host;
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (!parse_integer<std::uint16_t>(port) || ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0) {
    return fail(fmt::format("--listen cannot be '{}'", address), kExample, ErrorKind::Usage);
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> place(found, ::freeaddrinfo);
  Fd socket(::socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (::bind(socket.get(), place->ai_addr, place->ai_addrlen) != 0 ||
      ::listen(socket.get(), kMaxClients) != 0) {
    return fail(fmt::format("cannot listen on {}: {}", address, errno_text()),
                "give --listen a free port, on an address of this host");
  }
  return std::make_unique<MetricsServer>(std::move(socket));
}

// The library closes the socket that it is given.
Result<> MetricsServer::start(Pages pages) {
  pages_ = std::move(pages);
  daemon_ = MHD_start_daemon(
      MHD_USE_EPOLL_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, &Callbacks::answer, this,
      MHD_OPTION_LISTEN_SOCKET, ::fcntl(socket_.get(), F_DUPFD_CLOEXEC, 0), MHD_OPTION_CONNECTION_LIMIT,
      kMaxClients, MHD_OPTION_PER_IP_CONNECTION_LIMIT, kMaxClientsOfOneAddress, MHD_OPTION_CONNECTION_TIMEOUT,
      kPatienceS, MHD_OPTION_NOTIFY_COMPLETED, &Callbacks::answered, this, MHD_OPTION_NOTIFY_CONNECTION,
      &Callbacks::connected, this, MHD_OPTION_END);
  return daemon_ != nullptr ? Result<>() : fail("cannot start the metrics server: " + errno_text());
}

MetricsServer::~MetricsServer() {
  if (daemon_ != nullptr) {
    MHD_stop_daemon(daemon_);
  }
}

Page MetricsServer::metrics_page() {
  std::erase_if(sending_, [](const auto& each) { return each.expired(); });
  std::size_t bytes = 0;
  for (const auto& each : sending_) {
    bytes += each.lock()->size();
  }
  if (bytes > kMaxBytesInSending) {
    return nullptr;
  }
  auto page = std::make_shared<const std::string>(pages_.metrics());
  sending_.emplace_back(page);
  return page;
}

std::string MetricsServer::address() const {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* const own = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(socket_.get(), own, &size);
  ::getnameinfo(own, size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return storage.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                       : fmt::format("{}:{}", host.data(), port.data());
}

}  // namespace infertrace
