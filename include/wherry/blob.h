// Read-only bytes behind a descriptor. They are mapped when first asked for, never copied. Copies of a Blob share the
// descriptor and the mapping, and may be used from several threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace wherry {

using Bytes = std::span<const std::uint8_t>;

class Blob {
 public:
  // Takes ownership of `fd`. The file may be longer than `size`.
  Blob(int fd, std::size_t size);

  int fd() const;
  std::size_t size() const;
  Bytes bytes() const;

  // For libraries that want a file name. It resolves in Engine::compile and prepare, and in load given
  // Needs::blob_paths.
  std::string path() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

enum class Format : std::uint8_t { Module, Component, Text, Native, Other };

// Tells the format from the first bytes. Text is WAT; Native is ELF or a `#!` script.
Format format_of(Bytes bytes);
Format format_of(const Blob& blob);

}  // namespace wherry
