// A file that appears whole or not at all. Until commit() the old one stays, even if the tool is killed.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "wherry/draft.h"

namespace wherry::cli {

class OutputFile {
 public:
  // `-` is stdout. That, a pipe and a device are written directly. A symbolic link is followed, and a file that is
  // replaced passes on its owner and permissions.
  explicit OutputFile(const std::string& path);

  int fd() const { return draft_ ? draft_->fd() : stream_.get(); }
  void write(std::string_view data) const;
  void commit();

 private:
  std::string name_;
  std::optional<Draft> draft_;
  Fd stream_;  // For what cannot be replaced, such as a pipe.
};

}  // namespace wherry::cli
