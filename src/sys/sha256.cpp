// OpenSSL's low-level calls, since its EVP interface would load providers in every short-lived process.
#define OPENSSL_SUPPRESS_DEPRECATED
#include "sys/sha256.h"

#include <array>

#include "sys/files.h"
#include "sys/text.h"

namespace wherry {

Sha256::Sha256() { SHA256_Init(&state_); }

void Sha256::update(std::string_view data) { SHA256_Update(&state_, data.data(), data.size()); }

std::string Sha256::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256_Final(digest.data(), &state_);
  std::string hex;
  for (const unsigned byte : digest) hex += text("{:02x}", byte);
  return hex;
}

std::string sha256(std::string_view data) {
  Sha256 hash;
  hash.update(data);
  return hash.finish();
}

std::string sha256(const Blob& blob) {
  constexpr std::size_t chunk = 64 << 10;
  Sha256 hash;
  for (std::size_t offset = 0; offset < blob.size(); offset += chunk) {
    hash.update(read_at(blob.fd(), offset, std::min(chunk, blob.size() - offset)));
  }
  return hash.finish();
}

}  // namespace wherry
