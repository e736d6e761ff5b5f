// SHA-256, as lower-case hexadecimal.
#pragma once

#include <openssl/sha.h>

#include <string>
#include <string_view>

#include "wherry/blob.h"

namespace wherry {

class Sha256 {
 public:
  Sha256();
  void update(std::string_view data);
  std::string finish();

 private:
  SHA256_CTX state_{};
};

std::string sha256(std::string_view data);
std::string sha256(const Blob& blob);

}  // namespace wherry
