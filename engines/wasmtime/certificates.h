// The certificate authorities that a container trusts, beside the built-in roots, and the certificate that it shows.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/runtime_context.h"

namespace wherry {

class Certificates {
 public:
  // Warns of a path that the environment names and that cannot be read.
  explicit Certificates(const RuntimeContext& context);

  // The contents of the PEM files.
  std::vector<std::string> read() const;

 private:
  std::vector<std::string> paths_;  // Files, and folders of files. Any may be missing.
};

// What SSL_CLIENT_CERT_FILE and SSL_CLIENT_KEY_FILE name. Safe to use from several threads.
class ClientCertificate {
 public:
  struct Pem {
    std::string chain;
    std::string key;
  };

  explicit ClientCertificate(const RuntimeContext& context);

  // Reads the files each time, since a mounted Secret is renewed in place.
  std::optional<Pem> read();

  // Warns, unless the last warning had the same cause.
  void report_unusable(std::string_view cause);

 private:
  std::string chain_path_;
  std::string key_path_;

  std::mutex mutex_;
  std::string last_cause_;
};

}  // namespace wherry
