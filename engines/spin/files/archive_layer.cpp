#include "archive_layer.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "wherry/digest.h"
#include "wherry/fd.h"
#include "wherry/system.h"

namespace wherry::spin {
namespace {

constexpr std::size_t kDigestSize = 7 + 64;

struct Row {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::array<char, kDigestSize + 1> digest{};
};

using RowCount = std::uint64_t;

template <typename Item>
Bytes bytes_of(std::span<const Item> items) {
  return {reinterpret_cast<const std::uint8_t*>(items.data()), items.size_bytes()};
}

class Unpacker {
 public:
  explicit Unpacker(const CompileJob& job) : job_(job), layer_(job.inputs.at(0).blob.bytes()) {
    archive_read_support_filter_gzip(archive_.get());
    archive_read_support_format_tar(archive_.get());
    require(archive_read_open_memory(archive_.get(), layer_.data(), layer_.size()));
  }

  // Names mean nothing here, and a link has no content of its own.
  void write_contents() {
    for (std::size_t count = 0; archive_entry* entry = next_entry(); ++count) {
      if (count == kMaxArchiveEntries) refuse("has more entries than the limit of " + std::to_string(count));
      if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr) write_file();
    }
  }

  void write_table() {
    const int output = ::dup(job_.output_fd);
    check_call(output, "read the unpacked files");
    const Blob contents(output, written_);
    for (Row& row : rows_)
      digest_of(contents.bytes().subspan(row.offset, row.size)).copy(row.digest.data(), kDigestSize);
    const RowCount count = rows_.size();
    job_.write(bytes_of<Row>(rows_));
    job_.write(bytes_of<RowCount>({&count, 1}));
  }

 private:
  [[noreturn]] static void refuse(const std::string& fault) {
    throw Error(Code::InvalidArgument, "the archive of files " + fault);
  }

  long require(long result) const {
    if (result >= 0) return result;
    const char* cause = archive_error_string(archive_.get());
    refuse(std::string("is truncated or is not a tar archive: ") + (cause != nullptr ? cause : "it is damaged"));
  }

  archive_entry* next_entry() const {
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(archive_.get(), &entry);
    if (result != ARCHIVE_WARN) require(result);  // A warning is about a name's character set.
    return result == ARCHIVE_EOF ? nullptr : entry;
  }

  void write_file() {
    rows_.push_back({.offset = written_});
    require_room();
    while (const std::size_t size = require(archive_read_data(archive_.get(), chunk_.data(), chunk_.size()))) {
      written_ += size;
      rows_.back().size += size;
      require_room();
      job_.write({chunk_.data(), size});
    }
  }

  void require_room() const {
    const std::uint64_t limit = unpacked_limit(layer_.size());
    if (written_ + (rows_.size() * sizeof(Row)) + sizeof(RowCount) <= limit) return;
    refuse("unpacks to more than " + std::to_string(limit) + " bytes, the limit for its size");
  }

  const CompileJob& job_;
  const Bytes layer_;
  const std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
  std::vector<std::uint8_t> chunk_ = std::vector<std::uint8_t>(64 << 10);
  std::vector<Row> rows_;
  std::uint64_t written_ = 0;
};

[[noreturn]] void refuse_damage() { throw Error(Code::DataLoss, "the app's unpacked files are damaged"); }

// Takes it off the end.
template <typename Item>
Item take_last(Bytes& bytes) {
  if (bytes.size() < sizeof(Item)) refuse_damage();
  Item item{};
  std::memcpy(&item, bytes.last(sizeof item).data(), sizeof item);
  bytes = bytes.first(bytes.size() - sizeof item);
  return item;
}

}  // namespace

std::uint64_t unpacked_limit(std::uint64_t layer_size) {
  constexpr std::uint64_t kLargest = 1 << 30;
  return std::min((4 << 20) + (64 * std::min(layer_size, kLargest)), kLargest);
}

void unpack_archive(const CompileJob& job) {
  Unpacker unpacker(job);
  unpacker.write_contents();
  unpacker.write_table();
}

std::map<std::string, Bytes> unpacked_files(Bytes unpacked) {
  const auto count = take_last<RowCount>(unpacked);
  if (count > kMaxArchiveEntries) refuse_damage();
  std::map<std::string, Bytes> files;
  for (RowCount i = 0; i < count; ++i) {
    const Row row = take_last<Row>(unpacked);
    if (row.offset > unpacked.size() || row.size > unpacked.size() - row.offset) refuse_damage();
    files.emplace(std::string(row.digest.data(), kDigestSize), unpacked.subspan(row.offset, row.size));
  }
  return files;
}

}  // namespace wherry::spin
