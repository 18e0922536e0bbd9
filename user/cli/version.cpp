#include "cli/version.h"

#include <fmt/core.h>

#include "base/files.h"
#include "base/text.h"
#include "metrics/otlp/http_client.h"
#include "symbols/catalog.h"

namespace infertrace {
namespace {

std::string agent_state(std::string_view library) {
  const auto path = find_own_library(library);
  return path ? "yes, " + printable(*path) : fmt::format("no, this build has no {}", library);
}

std::string known_runtimes() {
  const Result<Catalog> catalog = load_catalog({});
  if (!catalog) {
    return "unknown, " + printable(catalog.error().message);
  }
  std::vector<std::string> names;
  for (const Runtime& runtime : *catalog) {
    names.push_back(runtime.name);
  }
  return join(names, ", ");
}

}  // namespace

std::string version_text() {
  return fmt::format("infertrace {}\nJVM agent: {}\nCUPTI agent: {}\nOTLP: {}\nruntimes: {}",
                     INFERTRACE_VERSION, agent_state("libinfertrace-java.so"),
                     agent_state("libinfertrace-cupti.so"),
                     HttpClient::load_library() ? "yes" : "no, libcurl cannot be loaded", known_runtimes());
}

}  // namespace infertrace
