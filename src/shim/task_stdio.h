// A task's stdio while it runs: copying where a terminal or a file needs it, and ending each stream at the right time.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "shim/children.h"
#include "shim/stdio_files.h"

namespace wherry {

class Stdio {
 public:
  static std::shared_ptr<Stdio> begin(Children& children, StdioFiles files);
  Stdio(Children& children, StdioFiles files);

  void on_start();
  void on_exit();
  void close_input() { files_.spare_writer.reset(); }
  void resize(ConsoleSize size);

  // Gives pending output a moment to arrive, then lets go of everything.
  Async<> close();

 private:
  struct Route {
    std::optional<Stream> from;
    std::optional<Stream> to;
  };

  static Async<> carry_input(std::shared_ptr<Stdio> self);
  static Async<> carry_output(std::shared_ptr<Stdio> self, std::size_t index);
  static Async<> watch_logger(std::shared_ptr<Stdio> self);
  Async<> release(OutputFiles& output);

  Loop& loop_;
  StdioFiles files_;
  Route input_;
  std::array<Route, 2> outputs_;
  Child logger_;
  int copying_ = 0;
  bool exited_ = false;
  bool closed_ = false;
  Condition changed_;
};

}  // namespace wherry
