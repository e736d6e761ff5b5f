// A guest's memory with every access checked. The guest's numbers are little-endian and may be unaligned.
#pragma once

#include <sys/uio.h>

#include <bit>
#include <cerrno>
#include <climits>
#include <cstring>
#include <string_view>
#include <vector>

#include "guest/wasi/errors.h"
#include "wherry/wasi.h"

namespace wherry::wasi {

static_assert(std::endian::native == std::endian::little);

using u32 = std::uint32_t;
using u64 = std::uint64_t;

// A place in the guest's memory that is known to hold a Value. Take one before doing what cannot be undone.
template <typename Value>
class Slot {
 public:
  explicit Slot(std::uint8_t* bytes) : bytes_(bytes) {}

  void set(const Value& value) const { std::memcpy(bytes_, &value, sizeof value); }

  Value get() const {
    Value value;
    std::memcpy(&value, bytes_, sizeof value);
    return value;
  }

 private:
  std::uint8_t* bytes_;
};

// WASI's iovec, and WasmEdge's address.
struct Buffer {
  u32 at;
  u32 size;
};

class Memory {
 public:
  explicit Memory(GuestMemory whole) : whole_(whole) {}

  std::span<std::uint8_t> bytes(u64 at, u64 size) const {
    if (at > whole_.size() || size > whole_.size() - at) throw Refusal{EFAULT};
    return whole_.subspan(at, size);
  }

  std::string_view text(u32 at, u32 size) const { return {reinterpret_cast<char*>(bytes(at, size).data()), size}; }

  template <typename Value>
  Slot<Value> slot(u32 at, u32 index = 0) const {
    return Slot<Value>(bytes(at + (u64{index} * sizeof(Value)), sizeof(Value)).data());
  }

  // The list lasts until the next call. Past the kernel's limit, a read or write is merely short.
  std::span<iovec> pieces(u32 at, u32 count) const {
    static std::vector<iovec> list;
    list.resize(std::min<u32>(count, IOV_MAX));
    for (u32 i = 0; i < list.size(); ++i) {
      const Buffer piece = slot<Buffer>(at, i).get();
      list[i] = {bytes(piece.at, piece.size).data(), piece.size};
    }
    return list;
  }

 private:
  GuestMemory whole_;
};

}  // namespace wherry::wasi
