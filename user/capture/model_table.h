// Which model each handle of one process stands for. A forked child starts with a copy of its parent's.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "capture/definitions.h"

namespace infertrace {

struct Handle {
  const Runtime* runtime = nullptr;
  std::uint64_t address = 0;

  auto operator<=>(const Handle&) const = default;
};

// Whether a record that is still queued frees the handle or replaces its process's memory. If so, what was
// just read there may belong to something else. The address 0 stands for any handle.
using StalenessCheck = std::function<bool(pid_t, Handle)>;

class ModelTable {
 public:
  ModelTable(pid_t pid, Definitions& definitions, const StalenessCheck& is_stale);
  void inherit(const ModelTable& parent);

  void bind(Handle handle, ModelId model);
  void release(Handle handle);
  // Any handle may have been released and made anew. One that still gives no name keeps its placeholder.
  void forget_names();
  // 0 if it has none.
  ModelId find(Handle handle) const;

  // The model of `handle`, else that of `owner`, else one named from the target's memory, else a placeholder.
  ModelId resolve(Handle handle, std::uint64_t owner);
  bool is_stale(Handle handle) const { return is_stale_(pid_, handle); }
  // Does not bind; 0 if the memory gives no name.
  ModelId read_from_target(Handle handle) { return read_from(pid_, handle); }
  // A relative path stays relative if the process has left the directory that it was given in.
  ModelId from_load(const Runtime& runtime, const std::string& path, std::uint64_t directory_inode);

 private:
  struct Directory {
    std::string path;
    std::uint64_t inode = 0;
  };

  // What processes that were forked from one founder know about the handles that predate the trace.
  struct Family {
    pid_t founder = 0;
    std::map<Handle, ModelId> models;
    bool founder_unchanged = true;  // it has released nothing, so its memory still shows those handles
  };

  ModelId find_or_name(Handle handle);
  ModelId ask_family(Handle handle);
  ModelId read_from(pid_t pid, Handle handle);
  ModelKey key_for_late_path(const std::string& path, Handle handle);
  void update_directory();
  std::string absolute(const std::string& path) const;

  pid_t pid_;
  Definitions& definitions_;
  const StalenessCheck& is_stale_;
  std::map<Handle, ModelId> models_;
  Directory directory_;  // kept for when the process has exited
  std::shared_ptr<Family> family_;
  bool command_line_used_ = false;
};

}  // namespace infertrace
