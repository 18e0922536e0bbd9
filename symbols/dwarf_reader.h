// Reads the numbers of DWARF from untrusted bytes. Past their end it gives zeros, and remembers that it did.
#pragma once

#include <cstdint>
#include <span>

namespace infertrace {

class DwarfReader {
 public:
  explicit DwarfReader(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  bool has_more() const { return !bytes_.empty(); }
  std::span<const std::uint8_t> rest() const { return bytes_; }
  bool is_cut_short() const { return is_cut_short_; }

  std::span<const std::uint8_t> take(std::uint64_t count) {
    is_cut_short_ |= count > bytes_.size();
    const auto taken = bytes_.first(is_cut_short_ ? 0 : count);
    bytes_ = bytes_.subspan(taken.size());
    return taken;
  }

  std::uint64_t fixed(std::size_t size) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; const std::uint64_t byte : take(size)) {
      value |= byte << shift;
      shift += 8;
    }
    return value;
  }

  std::uint64_t unsigned_leb() { return leb().value; }

  // In two's complement.
  std::uint64_t signed_leb() {
    const auto [value, bits] = leb();
    return bits < 64 && value >> (bits - 1) != 0 ? value | (UINT64_MAX << bits) : value;
  }

 private:
  struct Number {
    std::uint64_t value = 0;
    unsigned bits = 0;
  };

  Number leb() {
    Number number;
    for (std::uint64_t byte = 0x80; byte >= 0x80 && number.bits < 64; number.bits += 7) {
      byte = fixed(1);
      number.value |= (byte & 0x7f) << number.bits;
    }
    return number;
  }

  std::span<const std::uint8_t> bytes_;
  bool is_cut_short_ = false;
};

}  // namespace infertrace
