#include "wherry/blob.h"

#include <sys/mman.h>

#include <atomic>
#include <mutex>

#include "sys/blob_folder.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "wherry/wasm.h"

namespace wherry {
namespace {

std::atomic<const char*> descriptor_folder{nullptr};

}  // namespace

void set_blob_folder(const char* folder) { descriptor_folder = folder; }

struct Blob::State {
  State(int descriptor, std::size_t length) : fd(descriptor), size(length) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (mapping != nullptr) ::munmap(mapping, size);
  }

  Fd fd;
  std::size_t size;
  std::mutex mutex;
  void* mapping = nullptr;
};

Blob::Blob(int fd, std::size_t size) : state_(std::make_shared<State>(fd, size)) {}

int Blob::fd() const { return state_->fd.get(); }
std::size_t Blob::size() const { return state_->size; }

std::string Blob::path() const {
  const char* folder = descriptor_folder;
  return folder != nullptr ? folder + std::to_string(fd()) : fd_path(fd());
}

Bytes Blob::bytes() const {
  const std::scoped_lock lock(state_->mutex);
  if (state_->mapping == nullptr && size() > 0) {
    void* mapping = ::mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, fd(), 0);
    if (mapping == MAP_FAILED) fail_errno("map {} bytes", size());
    state_->mapping = mapping;
  }
  return {static_cast<const std::uint8_t*>(state_->mapping), size()};
}

std::string_view wat_of(Bytes source) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view whole = as_chars(source);
  return whole.substr(whole.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

Format format_of(Bytes bytes) {
  using namespace std::string_view_literals;
  std::string_view start = as_chars(bytes);
  if (start.starts_with("\0asm\1\0\0\0"sv)) return Format::Module;
  if (start.starts_with("\0asm"sv) && start.size() >= 8 && start.substr(6, 2) == "\1\0"sv) return Format::Component;
  if (start.starts_with("\177ELF") || start.starts_with("#!")) return Format::Native;
  start = trim(wat_of(bytes));
  return start.starts_with('(') || start.starts_with(";;") ? Format::Text : Format::Other;
}

// Reads instead of mapping: a file on a volume can shrink, and a mapping would then kill the reader.
Format format_of(const Blob& blob) {
  return format_of(as_bytes(read_at(blob.fd(), 0, std::min<std::size_t>(blob.size(), 1024))));
}

}  // namespace wherry
