#include "certificates.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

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

// Files are read when first needed, and the working directory is another while the server changes its code.
std::string anchored(const RuntimeContext& context, const std::string& path) {
  return path.empty() ? path : (fs::path(context.cwd()) / path).string();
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
      paths_.push_back(anchored(context, path));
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

ClientCertificate::ClientCertificate(const RuntimeContext& context)
    : chain_path_(anchored(context, context.env("SSL_CLIENT_CERT_FILE").value_or(""))),
      key_path_(anchored(context, context.env("SSL_CLIENT_KEY_FILE").value_or(""))) {
  if (key_path_.empty()) key_path_ = chain_path_;
}

std::optional<ClientCertificate::Pem> ClientCertificate::read() {
  if (key_path_.empty()) return std::nullopt;
  for (const auto& [path, what] : {std::pair(chain_path_, "certificate"), std::pair(key_path_, "key")}) {
    if (std::error_code ignored; !fs::is_regular_file(path, ignored) || ::access(path.c_str(), R_OK) != 0) {
      report_unusable(std::string("the ") + what + " is not a readable file");
      return std::nullopt;
    }
  }
  return Pem{read_pem(chain_path_), read_pem(key_path_)};
}

void ClientCertificate::report_unusable(std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_cause_, cause) == cause) return;
  tell_user("warning: cannot use SSL_CLIENT_CERT_FILE and SSL_CLIENT_KEY_FILE: " + last_cause_);
}

}  // namespace wherry
