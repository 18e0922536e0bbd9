// One protobuf message, taken apart by field number. What it returns points into the bytes that it was given.
// Malformed bytes, and values out of their range, throw protozero's exceptions.
#pragma once

#include <array>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace infertrace {

inline void require(bool condition) {
  if (!condition) {
    throw protozero::exception();
  }
}

class FlatMessage {
 public:
  explicit FlatMessage(std::string_view bytes) {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
      const std::uint32_t field = reader.tag();
      if (field < kFields && reader.wire_type() == protozero::pbf_wire_type::varint) {
        numbers_.at(field).push_back(reader.get_int64());
      } else if (field < kFields && reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        texts_.at(field).emplace_back(view.data(), view.size());
      } else {
        reader.skip();
      }
      require(++values_ <= kMaxValues);
    }
  }

  const std::vector<std::string_view>& texts(std::uint32_t field) const { return texts_.at(field); }
  std::string_view view(std::uint32_t field) const { return texts(field).empty() ? "" : texts(field).back(); }
  std::string text(std::uint32_t field) const { return std::string(view(field)); }
  std::int64_t number(std::uint32_t field) const {
    return numbers_.at(field).empty() ? 0 : numbers_.at(field).back();
  }

  // From 0 to `largest`, which may be an enum's last value.
  template <typename Value>
  Value at_most(std::uint32_t field, Value largest) const {
    require(static_cast<std::uint64_t>(number(field)) <= static_cast<std::uint64_t>(largest));
    return static_cast<Value>(number(field));
  }

  // Packed or not.
  std::vector<std::int64_t> numbers(std::uint32_t field) const {
    std::vector<std::int64_t> all = numbers_.at(field);
    for (const std::string_view packed : texts(field)) {
      for (const char* at = packed.data(); at != packed.data() + packed.size();) {
        all.push_back(
            static_cast<std::int64_t>(protozero::decode_varint(&at, packed.data() + packed.size())));
        require(all.size() <= kMaxValues);
      }
    }
    return all;
  }

 private:
  static constexpr std::uint32_t kFields = 26;
  static constexpr std::size_t kMaxValues = 1U << 20;

  std::array<std::vector<std::int64_t>, kFields> numbers_;
  std::array<std::vector<std::string_view>, kFields> texts_;
  std::size_t values_ = 0;
};

// A message whose fields are columns of signed numbers. The first tells how many rows there are, and one that
// is absent is all zeros.
class ColumnReader {
 public:
  ColumnReader(const FlatMessage& message, std::uint32_t end) : columns_(end) {
    for (std::uint32_t column = 1; column < end; ++column) {
      columns_[column] = message.numbers(column);
      require(columns_[column].empty() || columns_[column].size() == rows());
    }
  }

  std::size_t rows() const { return columns_[1].size(); }
  std::int64_t get(std::size_t column, std::size_t row, std::int64_t lowest, std::int64_t highest) const {
    const std::int64_t value =
        columns_[column].empty() ? 0 : protozero::decode_zigzag64(columns_[column][row]);
    require(value >= lowest && value <= highest);
    return value;
  }
  template <typename Value>
  Value at_most(std::size_t column, std::size_t row, Value largest) const {
    return static_cast<Value>(get(column, row, 0, static_cast<std::int64_t>(largest)));
  }

 private:
  std::vector<std::vector<std::int64_t>> columns_;
};

}  // namespace infertrace
