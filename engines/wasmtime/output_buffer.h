// A server's stdout or stderr, which never blocks. What the reader has not taken waits here. Safe to use from several
// threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace wherry {

class OutputBuffer {
 public:
  // Makes `fd` non-blocking.
  explicit OutputBuffer(int fd, std::size_t capacity = 1 << 20);

  // A guest waits for this before each write.
  bool has_room();

  // Takes all of `bytes`, so that writers' lines do not mix. Returns an errno, or zero.
  int write(std::string_view bytes);

  // For the server's own lines, which cannot wait. They have some room beyond the guests', and past that are counted.
  void write_line(const std::string& line);

  // Passes on what the reader will take. Returns whether nothing is left.
  bool flush();

 private:
  int append(std::string_view bytes);
  int send(std::string_view& bytes) const;

  const int fd_;
  const std::size_t capacity_;

  std::mutex mutex_;
  std::string backlog_;
  std::uint64_t lost_lines_ = 0;
};

}  // namespace wherry
