// What the addresses in a Python call's record stand for, remembered for a while.
#pragma once

#include <map>

#include "capture/definitions.h"
#include "capture/python/python_objects.h"

namespace infertrace {

struct PythonType {
  std::string name;
  const Runtime* runtime = nullptr;  // null unless it is a model's
  const PythonClass* rule = nullptr;
};

struct PythonModel {
  ModelKey key;
  std::uint64_t object = 0;  // that the name is of, which may lie within the one called
  bool named_by_class = true;
  bool is_unsure = false;  // the object was freed or changed, so some calls may have got another's name
};

class PythonNames {
 public:
  PythonNames(pid_t pid, const Catalog& catalog) : pid_(pid), catalog_(catalog) {}
  void inherit(const PythonNames& parent);
  // The reads that follow are for a record of this time and interpreter.
  void prepare(std::int64_t time_ns, unsigned minor_version);

  // Null if it cannot be read. A `digest` other than 0 guards against a type that was freed since.
  // The pointers are good until the next prepare().
  const PythonType* type(std::uint64_t address, std::uint64_t digest = 0);
  const std::string* function(std::uint64_t code);
  PythonModel model(std::uint64_t object, std::uint64_t type_address, const PythonType& type);

 private:
  template <typename Value>
  struct Remembered {
    std::optional<Value> value;
    std::int64_t expires_ns = 0;
    std::int64_t life_ns = 0;
  };
  template <typename Value>
  using Cache = std::map<std::pair<std::uint64_t, std::uint64_t>, Remembered<Value>>;

  template <typename Value, typename Read>
  const Value* recall(Remembered<Value>& slot, std::int64_t life_ns, Read read);
  std::optional<PythonType> classify(const PythonObjects& objects, std::uint64_t type) const;

  pid_t pid_;
  pid_t parent_ = 0;
  const Catalog& catalog_;
  std::int64_t now_ns_ = 0;
  unsigned minor_ = 0;
  Cache<PythonType> types_;
  Cache<std::string> functions_;
  Cache<PythonModel> models_;
};

}  // namespace infertrace
