// runc or crun, driven by its command line.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "sys/process.h"

namespace wherry {

struct CgroupNeeds {
  bool systemd = false;
  bool v2 = false;
};

// `configured` if it is set; else runc; else crun, unless that is too old or built without what is needed.
std::string find_oci_runtime(const std::string& configured, CgroupNeeds needs);

struct NativeStdio {
  std::array<int, 3> fds{-1, -1, -1};
  Fd* console = nullptr;  // For a process with a terminal: gets the terminal's other end.
};

class OciRuntime {
 public:
  struct Setup {
    std::string executable;
    std::string state_root;
    bool systemd_cgroup = false;
  };

  OciRuntime(Setup setup, std::string id, std::string bundle)
      : setup_(std::move(setup)), id_(std::move(id)), bundle_(std::move(bundle)) {}

  // The caller must be a subreaper: these return a process that the runtime left behind.
  Process create(std::vector<std::string> flags, const NativeStdio& stdio, const Cancellation* cancellation) const;
  Process exec(const std::string& process_json, const NativeStdio& stdio, const Cancellation* cancellation) const;

  void start(const Cancellation* cancellation) const;
  void set_paused(bool paused) const;
  void update(const std::string& resources_json) const;
  void remove() const;

 private:
  class Scratch;
  void invoke(const Scratch& scratch, std::vector<std::string> arguments, std::vector<int> fds,
              const Cancellation* cancellation) const;
  Process launch(const Scratch& scratch, std::vector<std::string> arguments, const std::string& pid_file,
                 const NativeStdio& stdio, const Cancellation* cancellation) const;

  Setup setup_;
  std::string id_;
  std::string bundle_;
};

}  // namespace wherry
