// Bytes that stay on disk: a whole file, or one member of an archive. Nothing here holds more than a chunk in memory.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "wherry/blob.h"
#include "wherry/fd.h"

namespace wherry::cli {

using Sink = std::function<void(std::string_view)>;

inline constexpr std::size_t kChunkSize = std::size_t{128} << 10;

class Content {
 public:
  // The whole of a regular file. `name` is for messages.
  Content(Fd file, std::string name);

  // Refuses anything but a regular file.
  static Content of_file(const std::string& path);

  // Also takes a pipe, or `-` for stdin, which are first copied to a scratch file.
  static Content of_input(const std::string& path);

  // What `produce` writes, kept in a nameless file under $TMPDIR or /var/tmp.
  static Content spool(const std::string& name, const std::function<void(const Sink&)>& produce);

  static Content of_text(const std::string& name, std::string_view data);

  const std::string& name() const { return name_; }
  std::size_t size() const { return size_; }
  Content part(std::size_t offset, std::size_t size, std::string name) const;

  // Fewer bytes only at the end.
  std::string read(std::size_t offset, std::size_t size) const;

  // Mapped, so only the pages that are touched count.
  Bytes bytes() const { return file_.bytes().subspan(offset_, size_); }

  // A file of just these bytes, which for an archive's member is a scratch copy.
  Blob blob() const;

  // Fails if the file has been written to since it was opened, so two passes see the same bytes.
  void stream(const Sink& sink) const;

  // `sha256:HEX`.
  std::string digest() const;

  Format format() const;

 private:
  timespec modified_;
  std::size_t offset_ = 0;
  std::size_t size_;
  Blob file_;
  std::string name_;
};

}  // namespace wherry::cli
