// What a guest has open, by the numbers that it knows.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <queue>
#include <vector>

#include "guest/wasi/listing.h"
#include "wherry/guest_files.h"

namespace wherry::wasi {

// WASI's fdflags.
inline constexpr std::uint16_t kAppend = 1;
inline constexpr std::uint16_t kSyncData = 2;
inline constexpr std::uint16_t kNonBlocking = 4;
inline constexpr std::uint16_t kSyncReads = 8;
inline constexpr std::uint16_t kSyncAll = 16;

// Those of WASI's rights that say how a file is opened.
inline constexpr std::uint64_t kRightToRead = 1U << 1U;
inline constexpr std::uint64_t kRightToWrite = 1U << 6U;

// The flags as open(2) has them.
int open_flags_of(std::uint32_t fdflags);

struct OpenFile {
  int fd = -1;
  Fd owner{};              // Empty for a preopen or a standard stream, which the guest's close leaves open.
  std::uint32_t type = 0;  // The S_IFMT bits of its mode. Zero for a standard stream.
  std::uint16_t flags = 0;
  bool can_read = false;
  bool can_write = false;
  bool read_only = false;  // Then not even its times may change.
  const GuestFiles::Folder* preopen = nullptr;
  std::unique_ptr<Listing> listing{};

  bool is_standard_stream() const { return type == 0; }
};

class Descriptors {
 public:
  explicit Descriptors(const GuestFiles& files);

  OpenFile* find(std::uint32_t number);

  // These refuse a number that is not open, or not of the kind.
  OpenFile& get(std::uint32_t number);
  OpenFile& folder(std::uint32_t number);
  OpenFile& socket(std::uint32_t number);
  OpenFile& file(std::uint32_t number);  // Anything but a folder.
  OpenFile remove(std::uint32_t number);

  // Takes the lowest free number, as programs from Unix expect.
  std::uint32_t add(OpenFile file);

 private:
  std::vector<std::optional<OpenFile>> table_;
  std::priority_queue<std::uint32_t, std::vector<std::uint32_t>, std::greater<>> free_;
};

}  // namespace wherry::wasi
