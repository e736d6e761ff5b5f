// Coroutines on one event loop. Nothing here is for use from another thread.
//
// g++ 12.2 destroys some temporaries of a co_await expression twice. Give lambdas there only reference captures, and
// name aggregates first.
#pragma once

// Asio 1.22 uses std::exchange without including it, and does not notice that clang has standard coroutines.
#include <utility>
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1

#include <asio/awaitable.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <string_view>

#include "sys/deadline.h"
#include "wherry/fd.h"

namespace wherry {

template <typename T = void>
using Async = asio::awaitable<T>;
using Loop = asio::io_context;

// Runs a coroutine that nobody awaits. An exception that escapes it is logged.
void detach(Loop& loop, Async<> work);

Async<> sleep_for(Loop& loop, Clock::duration delay);

class Condition {
 public:
  explicit Condition(Loop& loop) : loop_(loop) {}

  void notify();

  // False when the deadline came first. `holds` is tested at once and after each notify().
  Async<bool> until(std::function<bool()> holds, Deadline deadline = kNever);

 private:
  Loop& loop_;
  std::vector<asio::steady_timer*> sleepers_;
};

// An owned descriptor, made non-blocking. After close(), waits and reads end and writes fail.
class Stream {
 public:
  Stream(Loop& loop, Fd fd);

  int fd() { return stream_.native_handle(); }
  void close();

  // False when the stream was closed.
  Async<bool> readable();
  Async<bool> urgent();

  // Zero at the end of the stream and on any error.
  Async<std::size_t> read_some(std::span<char> buffer);
  Async<bool> read_exactly(std::span<char> buffer);
  Async<bool> write(std::string_view data);

 private:
  Async<bool> wait(asio::posix::descriptor_base::wait_type event);

  asio::posix::stream_descriptor stream_;
};

}  // namespace wherry
