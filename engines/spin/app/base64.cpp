#include "base64.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cctype>

namespace wherry::spin {
namespace {

// `convert` writes at most twice as much as it reads, and then a last group and a NUL.
std::string converted(int (*convert)(unsigned char*, const unsigned char*, int), std::string_view from) {
  std::string to(from.size() * 2 + 5, '\0');
  to.resize(convert(reinterpret_cast<unsigned char*>(to.data()), reinterpret_cast<const unsigned char*>(from.data()),
                    static_cast<int>(from.size())));
  return to;
}

std::string without_padding(std::string text) {
  text.erase(text.find_last_not_of('=') + 1);
  return text;
}

}  // namespace

std::string to_base64(std::string_view bytes) { return without_padding(converted(EVP_EncodeBlock, bytes)); }

std::optional<std::string> from_base64(std::string text) {
  text = without_padding(std::move(text));
  const auto is_digit = [](unsigned char c) { return std::isalnum(c) != 0 || c == '+' || c == '/'; };
  if (text.size() % 4 == 1 || !std::ranges::all_of(text, is_digit)) return std::nullopt;
  const std::size_t size = text.size() * 3 / 4;
  text.append(-text.size() % 4, 'A');
  return converted(EVP_DecodeBlock, text).substr(0, size);
}

}  // namespace wherry::spin
