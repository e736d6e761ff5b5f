// Starting a shim's executable afresh in another role, so that the child inherits no thread, lock, descriptor or
// secret. Its request arrives in a sealed file.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "roles.pb.h"
#include "sys/process.h"
#include "wherry/blob.h"

namespace wherry {

// Opens each executable once, through a read-only mount, so that /proc/PID/exe of a child never leads to a writable
// file and an upgrade cannot change it under a running pod.
class Executables {
 public:
  Executables();

  // An empty `path` is this executable, and a relative one starts at its folder.
  Command command(const std::string& path, const std::string& role);

 private:
  struct Opened {
    Fd file;
    std::vector<std::string> env;
  };

  std::string folder_;
  std::mutex mutex_;
  std::map<std::string, Opened> opened_;
};

// Collects what a role is given. It borrows the descriptors passed to it.
class RoleLaunch {
 public:
  explicit RoleLaunch(Command base);

  int pass(int fd);
  pb::BlobRef pass(const Blob& blob);
  void withhold_log();
  void set_request(std::string body);

  Command command;

 private:
  Fd request_;
  Fd log_;
};

// The child's side: names the process, opens the log, and returns the request.
std::string enter_role(const std::string& role);
Blob take_blob(const pb::BlobRef& reference);

}  // namespace wherry
