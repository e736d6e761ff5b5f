#include "io/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "sys/fail.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxEntries = 1'000'000;

std::string error_of(archive* handle) {
  const char* message = archive_error_string(handle);
  return message != nullptr ? message : "it is damaged";
}

class ArchiveReader {
 public:
  ArchiveReader(const Content& content, void (*add_support)(archive*), std::size_t chunk_size)
      : content_(content), chunk_size_(chunk_size) {
    add_support(get());
    archive_read_support_format_empty(get());
    require(archive_read_open2(get(), this, nullptr, read_chunk, skip, nullptr));
  }

  archive* get() const { return archive_.get(); }

  // Null at the end.
  archive_entry* next() {
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(get(), &entry);
    // A warning is about a name's character set, and names are only bytes here.
    if (result != ARCHIVE_WARN) require(result);
    return result == ARCHIVE_EOF ? nullptr : entry;
  }

  // The data of the entry that next() returned.
  void stream(const Sink& sink) {
    data_.resize(kChunkSize);
    while (const auto count = require(archive_read_data(get(), data_.data(), data_.size()))) {
      sink({data_.data(), static_cast<std::size_t>(count)});
    }
  }

  std::string path_of(archive_entry* entry) const {
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr) fail(Code::DataLoss, "{} has an entry without a readable name", content_.name());
    return name;
  }

  long require(long result) const {
    if (read_error_) std::rethrow_exception(read_error_);
    if (result < 0)
      fail(Code::DataLoss, "{} is truncated or is not a tar archive: {}", content_.name(), error_of(get()));
    return result;
  }

 private:
  static la_ssize_t read_chunk(archive* /*handle*/, void* data, const void** chunk) {
    auto& self = *static_cast<ArchiveReader*>(data);
    try {
      self.chunk_ = self.content_.read(self.position_, self.chunk_size_);
    } catch (...) {
      self.read_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    self.position_ += self.chunk_.size();
    *chunk = self.chunk_.data();
    return static_cast<la_ssize_t>(self.chunk_.size());
  }

  static la_int64_t skip(archive* /*handle*/, void* data, la_int64_t wanted) {
    auto& self = *static_cast<ArchiveReader*>(data);
    const auto skipped = std::min<std::size_t>(wanted, self.content_.size() - self.position_);
    self.position_ += skipped;
    return static_cast<la_int64_t>(skipped);
  }

  const Content& content_;
  std::size_t chunk_size_;
  std::size_t position_ = 0;
  std::string chunk_;
  std::vector<char> data_;
  std::exception_ptr read_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

void support_tar(archive* handle) { archive_read_support_format_tar(handle); }

void support_compressed_stream(archive* handle) {
  archive_read_support_format_raw(handle);
  archive_read_support_filter_gzip(handle);
  archive_read_support_filter_zstd(handle);
}

}  // namespace

ArchiveWriter::ArchiveWriter(Kind kind, Sink sink)
    : sink_(std::move(sink)), archive_(archive_write_new(), archive_write_free) {
  archive* handle = archive_.get();
  if (kind == Kind::Tar) {
    // GNU's format takes names as bytes, whatever the locale, and any length or size.
    require(archive_write_set_format_gnutar(handle));
  } else {
    require(archive_write_set_format_raw(handle));
    require(archive_write_add_filter_gzip(handle));
    require(archive_write_set_filter_option(handle, "gzip", "timestamp", nullptr));
    require(archive_write_set_filter_option(handle, "gzip", "compression-level", kind == Kind::Gzip ? "6" : "0"));
  }
  require(archive_write_set_bytes_per_block(handle, kChunkSize));
  require(archive_write_set_bytes_in_last_block(handle, 1));
  const auto pass_on = [](archive* /*handle*/, void* data, const void* chunk, std::size_t size) -> la_ssize_t {
    auto& self = *static_cast<ArchiveWriter*>(data);
    try {
      if (self.sink_) self.sink_({static_cast<const char*>(chunk), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      self.sink_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  require(archive_write_open(handle, this, nullptr, pass_on, nullptr));
  if (kind != Kind::Tar) add_header("stream", S_IFREG, 0);
}

// Freeing an unfinished archive pads and ends it; that must reach nobody.
ArchiveWriter::~ArchiveWriter() { sink_ = nullptr; }

void ArchiveWriter::add_file(const std::string& path, const Content& content, mode_t permissions) {
  add_header(path, S_IFREG | permissions, content.size());
  content.stream([this](std::string_view chunk) { write(chunk); });
}

void ArchiveWriter::add_folder(const std::string& path) { add_header(path, S_IFDIR | 0755, 0); }

void ArchiveWriter::add_symlink(const std::string& path, const std::string& target) {
  add_header(path, S_IFLNK | 0777, 0, target.c_str());
}

void ArchiveWriter::write(std::string_view data) {
  require(archive_write_data(archive_.get(), data.data(), data.size()));
}

void ArchiveWriter::finish() { require(archive_write_close(archive_.get())); }

void ArchiveWriter::add_header(const std::string& path, mode_t mode, std::size_t size, const char* link) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), path.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  archive_entry_copy_symlink(entry.get(), link);
  require(archive_write_header(archive_.get(), entry.get()));
}

void ArchiveWriter::require(long result) {
  if (sink_error_) std::rethrow_exception(sink_error_);
  if (result < 0) fail(Code::Internal, "write an archive: {}", error_of(archive_.get()));
}

std::string compression_of(const Content& content) {
  const std::string start = content.read(0, 4);
  if (start.starts_with("\x1f\x8b")) return "gzip";
  const bool is_skippable_frame = start.ends_with("\x2a\x4d\x18") && (start[0] & 0xF0) == 0x50;
  return start == "\x28\xb5\x2f\xfd" || is_skippable_frame ? "zstd" : "";
}

Content decompressed(const Content& content) {
  if (compression_of(content).empty()) return content;
  return Content::spool(content.name(), [&](const Sink& sink) {
    ArchiveReader reader(content, support_compressed_stream, kChunkSize);
    if (reader.next() != nullptr) reader.stream(sink);
  });
}

void read_tar(const Content& tar, const std::function<void(const TarItem&)>& visit) {
  ArchiveReader reader(tar, support_tar, kChunkSize);
  while (archive_entry* entry = reader.next()) {
    const char* hard_link = archive_entry_hardlink(entry);
    const char* target = hard_link != nullptr ? hard_link : archive_entry_symlink(entry);
    visit({.path = reader.path_of(entry),
           .mode = archive_entry_mode(entry),
           .uid = static_cast<uid_t>(archive_entry_uid(entry)),
           .gid = static_cast<gid_t>(archive_entry_gid(entry)),
           .modified = archive_entry_mtime(entry),
           .is_hard_link = hard_link != nullptr,
           .target = target != nullptr ? target : "",
           .stream = [&](const Sink& sink) { reader.stream(sink); }});
  }
}

std::vector<TarEntry> list_tar(const Content& tar) {
  constexpr std::size_t header_chunk = 4096;
  const Content plain = decompressed(tar);
  ArchiveReader reader(plain, support_tar, header_chunk);
  std::vector<TarEntry> entries;
  while (archive_entry* entry = reader.next()) {
    if (entries.size() == kMaxEntries) {
      fail(Code::ResourceExhausted, "{} has more entries than the limit of {}", tar.name(), kMaxEntries);
    }
    const std::string name = reader.path_of(entry);
    if (archive_entry_sparse_count(entry) > 0) {
      fail(Code::InvalidArgument, "{} stores {} as a sparse file; make it without --sparse", tar.name(), quote(name));
    }
    const fs::path path = fs::path(name).lexically_normal();
    fs::path link;
    if (const char* target = archive_entry_symlink(entry)) link = path.parent_path() / target;
    if (const char* target = archive_entry_hardlink(entry)) link = target;
    const std::size_t size = link.empty() && archive_entry_filetype(entry) == AE_IFREG ? archive_entry_size(entry) : 0;
    entries.push_back({path, link.lexically_normal(), plain.part(archive_filter_bytes(reader.get(), 0), size, path)});
  }
  return entries;
}

}  // namespace wherry::cli
