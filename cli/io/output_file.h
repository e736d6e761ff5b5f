// A file that appears whole or not at all. Until commit() the old one stays, even if the tool is killed.
#pragma once

#include <string>
#include <string_view>

#include "sys/fd.h"

namespace wherry::cli {

class OutputFile {
 public:
  // `-` is stdout. That, a pipe and a device are written directly. A symbolic link is followed, and a file that is
  // replaced passes on its owner and permissions.
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  int fd() const { return file_.get(); }
  void write(std::string_view data) const;
  void commit();

 private:
  void open_draft();

  std::string name_;
  std::string target_;  // Empty when writing directly.
  std::string draft_;
  bool draft_is_named_ = false;
  Fd file_;
};

}  // namespace wherry::cli
