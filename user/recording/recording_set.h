// Sorts the files that a user names into runs, by their first intact frames.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "recording/frame_decoder.h"

namespace infertrace {

struct RecordedFile {
  std::string path;
  std::uint64_t size = 0;
  std::uint64_t first_frame = 0;
};

struct RecordedRun {
  RunInfo info;
  std::vector<RecordedFile> files;  // oldest first
};

// A folder stands for its files with ".itrace" in their names. The runs come in the order of their starts.
// Fails if a file is no recording, holds no whole frame, or has a newer format.
Result<std::vector<RecordedRun>> find_runs(const std::vector<std::string>& paths);

// Empty unless the file starts as a recording does.
std::optional<std::uint64_t> run_id_of(const std::string& path);

Result<> check_version(const FrameHeader& header, const std::string& path);

}  // namespace infertrace
