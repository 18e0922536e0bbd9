#include "capture/model_table.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/files.h"
#include "capture/proc.h"
#include "capture/readers/name_readers.h"

namespace infertrace {
namespace {

// Only a runtime whose releases go unseen gets near this. Its handles are then looked up afresh.
constexpr std::size_t kMaxHandles = 65536;

std::optional<std::string> working_directory(pid_t pid) {
  return read_link(fmt::format("/proc/{}/cwd", live_thread(pid).value_or(pid)));
}

}  // namespace

ModelTable::ModelTable(pid_t pid, Definitions& definitions, const StalenessCheck& is_stale)
    : pid_(pid),
      definitions_(definitions),
      is_stale_(is_stale),
      last_directory_(working_directory(pid).value_or("")) {}

void ModelTable::inherit(const ModelTable& parent) {
  models_ = parent.models_;
  last_directory_ = parent.last_directory_;
  command_line_used_ = parent.command_line_used_;
}

void ModelTable::bind(Handle handle, ModelId model) {
  if (models_.size() >= kMaxHandles) {
    models_.clear();
  }
  models_[handle] = model;
}

ModelId ModelTable::resolve(Handle handle, std::uint64_t owner) {
  if (owner == 0 || models_.contains(handle)) {
    return find_or_name(handle);
  }
  const ModelId model = find_or_name({handle.runtime, owner});
  bind(handle, model);
  return model;
}

ModelId ModelTable::find_or_name(Handle handle) {
  if (const auto known = models_.find(handle); known != models_.end()) {
    return known->second;
  }
  ModelId model = read_from_target(handle);
  if (model == 0) {
    model = definitions_.new_placeholder(*handle.runtime);
  }
  bind(handle, model);
  return model;
}

ModelId ModelTable::read_from_target(Handle handle) {
  const pid_t thread = live_thread(pid_).value_or(pid_);
  for (const NameReader reader : handle.runtime->name_readers) {
    std::optional<std::string> path;
    ModelSource source = ModelSource::Memory;
    if (reader == NameReader::FirstString) {
      path = read_first_string(thread, handle.address);
    } else if (reader == NameReader::GgmlMapping) {
      path = read_ggml_mapping(thread, handle.address);
      source = ModelSource::Mapping;
    } else if (!command_line_used_) {
      path = read_gguf_argument(thread);
      source = ModelSource::CommandLine;
    }
    if (path && !is_stale_(pid_, handle)) {
      const ModelId model = from_path(*handle.runtime, *path, source);
      // The one file on the command line can name only one model.
      command_line_used_ |= source != ModelSource::Memory;
      return model;
    }
  }
  return 0;
}

ModelId ModelTable::from_path(const Runtime& runtime, const std::string& path, ModelSource source) {
  if (!path.starts_with('/')) {
    last_directory_ = working_directory(pid_).value_or(last_directory_);
  }
  return definitions_.model(runtime, (std::filesystem::path(last_directory_) / path).lexically_normal(),
                            source);
}

}  // namespace infertrace
