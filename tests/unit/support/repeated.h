// Makes large inputs out of small ones.
#pragma once

#include <string>
#include <string_view>

namespace infertrace {

inline std::string repeated(std::string_view piece, std::size_t times) {
  std::string all;
  all.reserve(piece.size() * times);
  for (std::size_t count = 0; count < times; ++count) {
    all += piece;
  }
  return all;
}

}  // namespace infertrace
