// Turns the messages of one JVM's agent into spans. The agent runs in the target, so nothing in them is
// trusted: an id that was never defined is ignored, and every table is bounded.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "capture/jvm/java_rules.h"
#include "capture/process_scope.h"

namespace infertrace {

class JavaSpans {
 public:
  JavaSpans(ProcessScope& scope, JavaRules& rules) : scope_(scope), rules_(rules) {}

  void handle(const Record& record);
  // The process has ended.
  void finish();

 private:
  struct Method {
    std::string name;
    const JavaRule* rule = nullptr;
  };
  struct Model {
    std::string name;
    std::string path;
    std::uint64_t directory_inode = 0;
  };
  struct Open {
    SpanId span = 0;
    SpanId parent = 0;
    std::uint32_t tid = 0;
    const JavaRule* rule = nullptr;
    ModelId model = 0;
    it_header entry{};
    it_clocks clocks{};
  };
  struct Pause {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
  };

  void define(const Record& record);
  void begin(const Record& record, const Method& method);
  void end(const Record& record);
  void timed(const Record& record, const Method& method);
  void paused(const Record& record);
  std::int64_t paused_since(std::int64_t time_ns) const;
  ModelId model_of(const Runtime& runtime, std::uint32_t id);

  ProcessScope& scope_;
  JavaRules& rules_;
  std::unordered_map<std::uint32_t, Method> methods_;
  std::map<std::uint32_t, Model> models_;
  std::unordered_map<std::uint64_t, Open> open_;
  std::deque<Pause> pauses_;  // the latest
};

}  // namespace infertrace
