// Tar, gzip and zstd, through libarchive. What is written carries no time or owner, so the same input gives the same
// bytes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "io/content.h"

struct archive;

namespace wherry::cli {

class ArchiveWriter {
 public:
  // The gzip kinds are a plain stream, made with write() alone. StoredGzip frames the bytes without compressing them.
  enum class Kind : std::uint8_t { Tar, Gzip, StoredGzip };

  ArchiveWriter(Kind kind, Sink sink);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter();

  void add_file(const std::string& path, const Content& content, mode_t permissions = 0644);
  void add_folder(const std::string& path);
  void add_symlink(const std::string& path, const std::string& target);
  void write(std::string_view data);

  // Without this, the archive gets no end, so that no reader takes it for whole.
  void finish();

 private:
  void add_header(const std::string& path, mode_t mode, std::size_t size, const char* link = nullptr);
  void require(long result);

  Sink sink_;
  std::exception_ptr sink_error_;  // Exceptions must not cross libarchive's C frames.
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// `gzip`, `zstd` or nothing, by the first bytes.
std::string compression_of(const Content& content);

// The content itself, if it is not compressed.
Content decompressed(const Content& content);

// An entry as the archive has it.
struct TarItem {
  std::string path;
  mode_t mode = 0;
  uid_t uid = 0;
  gid_t gid = 0;
  time_t modified = 0;
  bool is_hard_link = false;
  std::string target;                       // A link's.
  std::function<void(const Sink&)> stream;  // A file's bytes, during the visit.
};

// For a tar file that is not compressed.
void read_tar(const Content& tar, const std::function<void(const TarItem&)>& visit);

struct TarEntry {
  std::string path;
  std::string link;  // Where a link points, as a path in the archive unless it is absolute or begins with `..`.
  Content content;
};

// The entries of a tar file, compressed or not, with their paths in normal form. Nothing is extracted.
std::vector<TarEntry> list_tar(const Content& tar);

}  // namespace wherry::cli
