// wasi-libc, under C, Rust and CPython, believes that it starts in `/` and sends `x` and `/x` alike. This guesses which
// paths were meant for the container's working directory.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "wherry/fd.h"
#include "wherry/runtime_context.h"

namespace wherry {

// Go reads PWD, and makes its paths absolute itself.
bool is_built_by_go(Bytes wasm);

class WorkingDirectory {
 public:
  WorkingDirectory() = default;  // The root.
  explicit WorkingDirectory(const RuntimeContext& context);

  // Whether the guest's paths need a guess at all.
  bool is_guessed() const { return is_guessed_; }
  void stop_guessing() { is_guessed_ = false; }

  // `path` is relative to `root`. Returns it with the working directory in front, if that is where it belongs.
  std::optional<std::string> redirect(int root, std::string_view path);

 private:
  void warn_once(const std::string& name);

  std::string prefix_;  // Relative to the root, and ending in a slash.
  std::atomic<bool> is_guessed_ = false;
  std::mutex mutex_;
  std::set<std::string> warned_;
};

}  // namespace wherry
