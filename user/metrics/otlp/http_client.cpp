#include "metrics/otlp/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>

#include "base/clock.h"

namespace infertrace {
namespace {

constexpr std::size_t kMaxReplyBytes = 64U << 10;

void* library() {
  static void* const kLibrary = [] {
    void* const usual = ::dlopen("libcurl.so.4", RTLD_NOW);
    return usual != nullptr ? usual : ::dlopen("libcurl-gnutls.so.4", RTLD_NOW);
  }();
  return kLibrary;
}

template <typename Function>
Function* from_library(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(library(), name));
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): gives a function its type and its name at once
#define LOADED(function) from_library<decltype(function)>(#function)

// The tarball's libcurl is Debian's, and knows only where Debian keeps the system's authorities. Empty leaves
// the choice to libcurl.
std::string authorities_of_other_systems() {
  if (::access("/etc/ssl/certs/ca-certificates.crt", F_OK) != 0) {
    for (const char* path : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
      if (::access(path, R_OK) == 0) {
        return path;
      }
    }
  }
  return "";
}

std::string gzipped(std::string text) {
  constexpr int kGzipWindow = 31;
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, kMemoryLevel, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::size_t keep_start(const char* data, std::size_t /*one*/, std::size_t size, void* target) {
  auto& body = *static_cast<std::string*>(target);
  body.append(data, std::min(size, kMaxReplyBytes - body.size()));
  return size;
}

int ask(void* give_up, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
        curl_off_t /*sent*/) {
  return (*static_cast<const std::function<bool()>*>(give_up))() ? 1 : 0;
}

std::unique_ptr<curl_slist, void (*)(curl_slist*)> header_list(const Endpoint& endpoint) {
  // An empty Expect spares a round trip.
  std::vector<std::string> headers = {"Content-Type: application/x-protobuf", "Expect:"};
  if (endpoint.gzip) {
    headers.emplace_back("Content-Encoding: gzip");
  }
  headers.insert(headers.end(), endpoint.headers.begin(), endpoint.headers.end());
  curl_slist* list = nullptr;
  for (const std::string& header : headers) {
    list = LOADED(curl_slist_append)(list, header.c_str());
  }
  return {list, LOADED(curl_slist_free_all)};
}

}  // namespace

Result<> HttpClient::load_library() {
  if (library() == nullptr || LOADED(curl_global_init)(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    return fail("OTLP needs libcurl, which cannot be loaded", "install it; the Debian package is libcurl4");
  }
  return {};
}

void HttpClient::Closer::operator()(void* handle) const {
  LOADED(curl_easy_cleanup)(handle);
}

HttpClient::HttpClient(Endpoint endpoint)
    : endpoint_(std::move(endpoint)), handle_(LOADED(curl_easy_init)()) {
  if (endpoint_.certificate.empty()) {
    endpoint_.certificate = authorities_of_other_systems();
  }
}

HttpReply HttpClient::post(std::string body, const std::function<bool()>& give_up) {
  HttpReply reply;
  std::array<char, CURL_ERROR_SIZE> problem{};
  const auto headers = header_list(endpoint_);
  body = endpoint_.gzip ? gzipped(std::move(body)) : std::move(body);
  const auto set = [this](CURLoption option, auto value) {
    LOADED(curl_easy_setopt)(handle_.get(), option, value);
  };
  set(CURLOPT_URL, endpoint_.url.c_str());
  set(CURLOPT_USERAGENT, "infertrace");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(endpoint_.timeout_ns / kMillisecond));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_WRITEFUNCTION, &keep_start);
  set(CURLOPT_WRITEDATA, &reply.body);
  set(CURLOPT_XFERINFOFUNCTION, &ask);
  set(CURLOPT_XFERINFODATA, &give_up);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_ERRORBUFFER, problem.data());
  for (const auto& [option, path] : {std::pair(CURLOPT_CAINFO, &endpoint_.certificate),
                                     {CURLOPT_SSLCERT, &endpoint_.client_certificate},
                                     {CURLOPT_SSLKEY, &endpoint_.client_key}}) {
    if (!path->empty()) {
      set(option, path->c_str());
    }
  }
  if (const CURLcode code = LOADED(curl_easy_perform)(handle_.get()); code != CURLE_OK) {
    reply.problem = problem[0] != '\0' ? problem.data() : LOADED(curl_easy_strerror)(code);
  } else {
    curl_off_t retry_after_s = 0;
    LOADED(curl_easy_getinfo)(handle_.get(), CURLINFO_RESPONSE_CODE, &reply.status);
    LOADED(curl_easy_getinfo)(handle_.get(), CURLINFO_RETRY_AFTER, &retry_after_s);
    reply.retry_after_ns = std::clamp<curl_off_t>(retry_after_s, 0, 3600) * kSecond;
  }
  // These point into this frame.
  set(CURLOPT_ERRORBUFFER, nullptr);
  set(CURLOPT_NOPROGRESS, 1L);
  return reply;
}

}  // namespace infertrace
