// The files that a guest may reach: its preopened folders, and the paths that it gives relative to them.
//
// A path starts at a folder that the guest has open, and may not climb out of it. A link may: it is resolved in the
// container's root, and must end inside some preopen. The innermost preopen around a file says whether it is
// read-only. Nothing on procfs or sysfs is ever reached. Safe to use from several threads.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/fd.h"
#include "wherry/runtime_context.h"

namespace wherry {

class GuestFiles {
 public:
  struct Folder {
    std::string name;  // As the guest knows it.
    Fd fd;
    bool read_only = false;
    bool is_top = false;  // The guest's `/`, where wasi-libc also sends relative paths.
  };

  // Where a path starts. `is_top` only for the very preopen that has it.
  struct Start {
    int folder = -1;
    bool is_top = false;
  };

  struct Opened {
    int error = 0;  // An errno.
    Fd fd{};
    std::uint32_t type = 0;  // The S_IFMT bits of its mode.
    bool read_only = false;
  };

  // What a call does with a link at the end of its path.
  enum class Last : std::uint8_t {
    Follow,
    NoFollow,  // Unless the path ends in a slash.
    Entry,     // It makes, removes or renames the name itself.
  };

  // A single name in a folder, for a system call that follows no link.
  struct Place {
    int error = 0;  // An errno.
    Fd folder{};    // An O_PATH descriptor.
    std::string name{};
    bool read_only = false;
  };

  // Opens the preopens, so it belongs in Engine::run. Throws if one cannot be opened.
  explicit GuestFiles(const RuntimeContext& context, const std::string& root = "/");

  // For a guest that sees none of the container's files, but only this folder, read-only at `/`. It may be empty.
  explicit GuestFiles(Fd only_folder);

  GuestFiles(const GuestFiles&) = delete;
  GuestFiles& operator=(const GuestFiles&) = delete;
  ~GuestFiles();

  const std::vector<Folder>& preopens() const;

  // `flags` are open(2)'s. O_PATH is the quick way to stat.
  Opened open(Start start, std::string_view path, int flags) const;

  Place locate(Start start, std::string_view path, Last last) const;

  // For a guest that has asked for its working directory, and so means every path as it gives it.
  void take_paths_literally() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace wherry
