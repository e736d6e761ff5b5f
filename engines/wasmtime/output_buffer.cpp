#include "output_buffer.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace wherry {

OutputBuffer::OutputBuffer(int fd, std::size_t capacity) : fd_(fd), capacity_(capacity) {
  ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK);
}

bool OutputBuffer::has_room() {
  const std::scoped_lock lock(mutex_);
  return backlog_.size() < capacity_;
}

int OutputBuffer::write(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  return append(bytes);
}

void OutputBuffer::write_line(const std::string& line) {
  const std::scoped_lock lock(mutex_);
  if (backlog_.size() < capacity_ + (capacity_ / 2)) {
    append(line + "\n");
  } else {
    ++lost_lines_;
  }
}

bool OutputBuffer::flush() {
  const std::scoped_lock lock(mutex_);
  std::string_view rest = backlog_;
  if (send(rest) != 0 || rest.empty()) {
    std::string().swap(backlog_);
  } else {
    backlog_.erase(0, backlog_.size() - rest.size());
  }
  if (lost_lines_ > 0 && backlog_.size() < capacity_) {
    append(std::to_string(std::exchange(lost_lines_, 0)) + " of the server's lines were lost: the log was not read\n");
  }
  return backlog_.empty();
}

int OutputBuffer::append(std::string_view bytes) {
  const int error = backlog_.empty() ? send(bytes) : 0;
  if (error == 0) backlog_.append(bytes);
  return error;
}

// Leaves in `bytes` what would have blocked.
int OutputBuffer::send(std::string_view& bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::write(fd_, bytes.data(), bytes.size());
    if (sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno != EINTR) {
      return errno == EAGAIN ? 0 : errno;
    }
  }
  return 0;
}

}  // namespace wherry
