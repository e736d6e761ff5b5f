#include "io/content.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "io/scratch.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/sha256.h"

namespace wherry::cli {

Content::Content(Fd file, std::string name)
    : modified_(stat_of(file.get()).st_mtim),
      size_(stat_of(file.get()).st_size),
      file_(file.release(), size_),
      name_(std::move(name)) {}

Content Content::of_file(const std::string& path) {
  Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!S_ISREG(stat_of(file.get()).st_mode)) fail(Code::InvalidArgument, "{} is not a regular file", path);
  return {std::move(file), path};
}

Content Content::of_input(const std::string& path) {
  const bool standard = path == "-";
  const std::string name = standard ? "stdin" : path;
  Fd file = standard ? duplicate(STDIN_FILENO) : open_file(path, O_RDONLY);
  if (S_ISREG(stat_of(file.get()).st_mode)) return {std::move(file), name};
  if (::isatty(file.get()) != 0) fail(Code::InvalidArgument, "{} is a terminal; name a file or pipe one in", name);
  return spool(name, [&](const Sink& sink) {
    std::vector<char> chunk(kChunkSize);
    while (const auto count = check(::read(file.get(), chunk.data(), chunk.size()), "read {}", name)) {
      sink({chunk.data(), static_cast<std::size_t>(count)});
    }
  });
}

Content Content::spool(const std::string& name, const std::function<void(const Sink&)>& produce) {
  const std::string folder = scratch_place();
  const std::string place = text("a scratch file in {} (TMPDIR names another folder)", folder);
  std::string path = folder + "/wherry-XXXXXX";
  Fd file(check(::mkostemp(path.data(), O_CLOEXEC), "create {}", place));
  ::unlink(path.c_str());
  produce([&](std::string_view data) { write_all(file.get(), data, place); });
  return {std::move(file), name};
}

Content Content::of_text(const std::string& name, std::string_view data) { return {sealed_file("text", data), name}; }

Content Content::part(std::size_t offset, std::size_t size, std::string name) const {
  if (offset > size_ || size > size_ - offset) fail(Code::DataLoss, "{} is truncated: it ends inside {}", name_, name);
  Content part = *this;
  part.offset_ += offset;
  part.size_ = size;
  part.name_ = std::move(name);
  return part;
}

std::string Content::read(std::size_t offset, std::size_t size) const {
  return offset >= size_ ? "" : read_at(file_.fd(), offset_ + offset, std::min(size, size_ - offset));
}

Blob Content::blob() const {
  return size_ == file_.size() ? file_ : spool(name_, [this](const Sink& sink) { stream(sink); }).file_;
}

void Content::stream(const Sink& sink) const {
  std::size_t total = 0;
  for (std::string chunk; !(chunk = read(total, kChunkSize)).empty(); total += chunk.size()) sink(chunk);
  const timespec now = stat_of(file_.fd()).st_mtim;
  if (total != size_ || now.tv_sec != modified_.tv_sec || now.tv_nsec != modified_.tv_nsec) {
    fail(Code::Unavailable, "{} changed while it was being read", name_);
  }
}

std::string Content::digest() const {
  Sha256 hash;
  stream([&](std::string_view chunk) { hash.update(chunk); });
  return "sha256:" + hash.finish();
}

Format Content::format() const { return format_of(as_bytes(read(0, 1024))); }

}  // namespace wherry::cli
