#include "capture/model_table.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/files.h"
#include "capture/proc.h"
#include "capture/readers/name_readers.h"

namespace infertrace {
namespace {

// Only a runtime whose releases go unseen gets near this. Its handles are then looked up afresh.
constexpr std::size_t kMaxHandles = 65536;

std::string directory_link(pid_t pid) {
  return fmt::format("/proc/{}/cwd", live_thread(pid).value_or(pid));
}

}  // namespace

ModelTable::ModelTable(pid_t pid, Definitions& definitions, const StalenessCheck& is_stale)
    : pid_(pid), definitions_(definitions), is_stale_(is_stale), family_(std::make_shared<Family>(pid)) {
  update_directory();
}

void ModelTable::inherit(const ModelTable& parent) {
  models_ = parent.models_;
  family_ = parent.family_;
  directory_ = parent.directory_;
  command_line_used_ = parent.command_line_used_;
}

void ModelTable::bind(Handle handle, ModelId model) {
  if (models_.size() >= kMaxHandles) {
    models_.clear();
  }
  models_[handle] = model;
}

ModelId ModelTable::find(Handle handle) const {
  const auto known = models_.find(handle);
  return known != models_.end() ? known->second : 0;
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
    model = ask_family(handle);
  }
  bind(handle, model);
  return model;
}

// A worker may have exited before its first call is read, and siblings should share one placeholder.
ModelId ModelTable::ask_family(Handle handle) {
  if (const auto known = family_->models.find(handle); known != family_->models.end()) {
    return known->second;
  }
  ModelId model =
      family_->founder != pid_ && family_->founder_unchanged ? read_from(family_->founder, handle) : 0;
  if (model == 0) {
    model = definitions_.new_placeholder(*handle.runtime);
  }
  if (family_->models.size() < kMaxHandles) {
    family_->models.emplace(handle, model);
  }
  return model;
}

void ModelTable::release(Handle handle) {
  models_.erase(handle);
  family_->models.erase(handle);
  family_->founder_unchanged &= family_->founder != pid_;
}

void ModelTable::forget_names() {
  family_->models.merge(models_);
  models_.clear();
  std::erase_if(family_->models,
                [&](const auto& entry) { return definitions_.key_of(entry.second) != ModelKey{}; });
  command_line_used_ = false;
}

ModelId ModelTable::read_from(pid_t pid, Handle handle) {
  const pid_t thread = live_thread(pid).value_or(pid);
  for (const NameReader reader : handle.runtime->name_readers) {
    std::optional<std::string> path;
    ModelSource source = ModelSource::Memory;
    if (reader == NameReader::FirstString) {
      path = read_first_string(thread, handle.address);
    } else if (reader == NameReader::GgmlMapping) {
      path = read_ggml_mapping(thread, handle.address);
      source = ModelSource::Mapping;
    } else if (reader == NameReader::MappedTensor) {
      path = read_mapped_tensor(thread, handle.address);
      source = ModelSource::Mapping;
    } else if (!command_line_used_) {
      path = read_gguf_argument(thread);
      source = ModelSource::CommandLine;
    }
    if (path && !is_stale_(pid, handle)) {
      const ModelId model = definitions_.model(*handle.runtime, key_for_late_path(*path, handle), source);
      // The one file on the command line can name only one model.
      command_line_used_ |= reader == NameReader::GgmlMapping || reader == NameReader::GgufArgument;
      return model;
    }
  }
  return 0;
}

// Nothing records the directory that an old load ran in. The present one is believed only if the file is
// there and the process is where it started.
ModelKey ModelTable::key_for_late_path(const std::string& path, Handle handle) {
  if (path.starts_with('/')) {
    return {absolute(path)};
  }
  update_directory();
  const std::string first_directory = read_variable(pid_, "PWD").value_or(directory_.path);
  struct stat status{};
  const Fd first = open_in_root(pid_, first_directory, O_PATH);
  const bool has_stayed = first && ::fstat(first.get(), &status) == 0 && status.st_ino == directory_.inode;
  const bool is_there = static_cast<bool>(open_in_root(pid_, absolute(path), O_PATH));
  return has_stayed && is_there ? ModelKey{absolute(path)} : ModelKey{path, handle.address};
}

ModelId ModelTable::from_load(const Runtime& runtime, const std::string& path,
                              std::uint64_t directory_inode) {
  const auto is_known = [&] { return path.starts_with('/') || directory_.inode == directory_inode; };
  if (!is_known()) {
    update_directory();
  }
  return definitions_.model(runtime, is_known() ? ModelKey{absolute(path)} : ModelKey{path, directory_inode},
                            ModelSource::Load);
}

void ModelTable::update_directory() {
  const Fd directory(::open(directory_link(pid_).c_str(), O_PATH | O_CLOEXEC));
  struct stat status{};
  if (directory && ::fstat(directory.get(), &status) == 0) {
    directory_ = {read_link(directory.self_path()).value_or(""), status.st_ino};
  }
}

std::string ModelTable::absolute(const std::string& path) const {
  return (std::filesystem::path(directory_.path) / path).lexically_normal();
}

}  // namespace infertrace
