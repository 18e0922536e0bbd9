// Writes protobuf messages field by field, on top of protozero.
#pragma once

#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>

namespace infertrace {

class ProtoWriter {
 public:
  // Any integer, enum or bool. Zero is written too, since some readers tell it from absence.
  template <typename Number>
  ProtoWriter& number(std::uint32_t field, Number value) {
    protozero::pbf_writer(bytes_).add_int64(field, static_cast<std::int64_t>(value));
    return *this;
  }
  ProtoWriter& fixed(std::uint32_t field, std::uint64_t value) {
    protozero::pbf_writer(bytes_).add_fixed64(field, value);
    return *this;
  }
  ProtoWriter& real(std::uint32_t field, double value) {
    protozero::pbf_writer(bytes_).add_double(field, value);
    return *this;
  }
  ProtoWriter& text(std::uint32_t field, std::string_view value) {
    protozero::pbf_writer(bytes_).add_bytes(field, value.data(), value.size());
    return *this;
  }
  ProtoWriter& message(std::uint32_t field, const ProtoWriter& value) { return text(field, value.bytes_); }
  ProtoWriter& fields_of(const ProtoWriter& other) {
    bytes_ += other.bytes_;
    return *this;
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace infertrace
