#include "recording/recording_set.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "recording/frame_reader.h"
#include "recording/schema.h"

namespace infertrace {
namespace {

Result<std::vector<std::string>> files_at(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) {
    return std::vector{path};
  }
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = entry.path().filename();
    if (name.find(".itrace") != std::string::npos && name.find(".new-") == std::string::npos) {
      files.push_back(entry.path());
    }
  }
  if (files.empty()) {
    return fail(fmt::format("the folder {} holds no readable .itrace file", path),
                "record into it with -w FOLDER/NAME.itrace");
  }
  std::ranges::sort(files);
  return files;
}

Result<FrameHeader> first_header(FrameReader& reader, const std::string& path) {
  const auto content = TRY(reader.next());
  if (const auto header = content ? decode_header(*content) : std::nullopt) {
    TRY(check_version(*header, path));
    return *header;
  }
  if (reader.size() == 0) {
    return fail(path + " is empty", "the disk may have been full; record again, or leave the file out");
  }
  if (!content && reader.starts_like_a_frame()) {
    return fail(
        path + " holds no intact frame of a recording: it is cut short, damaged or another kind of file",
        "copy it again, or leave it out");
  }
  return fail(path + " is not a recording of infertrace's",
              "name a file that `infertrace -w FILE` has written");
}

}  // namespace

std::optional<std::uint64_t> run_id_of(const std::string& path) {
  auto reader = FrameReader::open(path);
  if (!reader || !reader->starts_like_a_frame()) {
    return std::nullopt;
  }
  const auto content = reader->next().value_or(std::nullopt);
  const auto header = content ? decode_header(*content) : std::nullopt;
  return header ? std::optional(header->run.id) : std::nullopt;
}

Result<> check_version(const FrameHeader& header, const std::string& path) {
  if (header.format_version > schema::kVersion) {
    return fail(fmt::format("{} has format version {}, and this infertrace reads up to {}", path,
                            header.format_version, schema::kVersion),
                "use a newer infertrace");
  }
  return {};
}

Result<std::vector<RecordedRun>> find_runs(const std::vector<std::string>& paths) {
  std::vector<RecordedRun> runs;
  for (const std::string& path : paths) {
    for (const std::string& file : TRY(files_at(path))) {
      FrameReader reader = TRY(FrameReader::open(file));
      const FrameHeader header = TRY(first_header(reader, file));
      const auto known =
          std::ranges::find(runs, header.run.id, [](const RecordedRun& run) { return run.info.id; });
      (known != runs.end() ? *known : runs.emplace_back(header.run))
          .files.push_back({file, reader.size(), header.number});
    }
  }
  std::ranges::stable_sort(runs, {}, [](const RecordedRun& run) { return run.info.unix_ns; });
  for (RecordedRun& run : runs) {
    std::ranges::stable_sort(run.files, {}, &RecordedFile::first_frame);
  }
  return runs;
}

}  // namespace infertrace
