#include "certificates.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "wherry/system.h"

namespace wherry {
namespace {

namespace fs = std::filesystem;

std::string read_pem(const fs::path& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::ostringstream contents;
  contents << std::ifstream(file).rdbuf();
  return contents.str().substr(contents.view().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

}  // namespace

// The places that OpenSSL and Go read on the common distributions, and those that the container names.
Certificates::Certificates(const RuntimeContext& context)
    : paths_{"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs"} {
  for (const std::string variable : {"SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    std::istringstream list(context.env(variable).value_or(""));
    for (std::string path; std::getline(list, path, ':');) {
      if (::access(path.c_str(), R_OK) != 0) {
        tell_user("warning: cannot read " + path + ", which " + variable + " names");
      }
      paths_.push_back(path);
    }
  }
}

std::vector<std::string> Certificates::read() const {
  std::vector<std::string> contents;
  std::error_code ignored;
  const auto add = [&](const fs::path& file) {
    if (fs::is_regular_file(file, ignored)) contents.push_back(read_pem(file));
  };
  for (const std::string& path : paths_) {
    add(path);
    for (fs::directory_iterator entry(path, ignored), end; entry != end; entry.increment(ignored)) add(entry->path());
  }
  return contents;
}

}  // namespace wherry
