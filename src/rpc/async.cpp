#include "rpc/async.h"

#include <asio/co_spawn.hpp>
#include <asio/post.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>

#include "wherry/log.h"

namespace wherry {
namespace {

auto into(asio::error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

void log_escaped(const std::exception_ptr& escaped) {
  try {
    if (escaped) std::rethrow_exception(escaped);
  } catch (const std::exception& error) {
    log(LogLevel::Error, error.what());
  }
}

}  // namespace

void detach(Loop& loop, Async<> work) {
  // co_spawn alone would run the coroutine's start in the middle of its caller.
  asio::post(loop, [&loop, work = std::move(work)]() mutable { asio::co_spawn(loop, std::move(work), log_escaped); });
}

Async<> sleep_for(Loop& loop, Clock::duration delay) {
  asio::steady_timer timer(loop, delay);
  co_await timer.async_wait(asio::use_awaitable);
}

void Condition::notify() {
  for (auto* sleeper : sleepers_) sleeper->cancel();
}

Async<bool> Condition::until(std::function<bool()> holds, Deadline deadline) {
  while (!holds()) {
    if (Clock::now() >= deadline) co_return false;
    asio::steady_timer timer(loop_, deadline);
    asio::error_code ignored;
    sleepers_.push_back(&timer);
    co_await timer.async_wait(into(ignored));
    std::erase(sleepers_, &timer);
  }
  co_return true;
}

Stream::Stream(Loop& loop, Fd fd) : stream_(loop, fd.get()) { fd.release(); }

void Stream::close() {
  asio::error_code ignored;
  std::ignore = stream_.close(ignored);
}

Async<bool> Stream::wait(asio::posix::descriptor_base::wait_type event) {
  asio::error_code error;
  co_await stream_.async_wait(event, into(error));
  co_return !error && stream_.is_open();
}

Async<bool> Stream::readable() { return wait(asio::posix::descriptor_base::wait_read); }
Async<bool> Stream::urgent() { return wait(asio::posix::descriptor_base::wait_error); }

Async<std::size_t> Stream::read_some(std::span<char> buffer) {
  asio::error_code error;
  const std::size_t count = co_await stream_.async_read_some(asio::buffer(buffer.data(), buffer.size()), into(error));
  co_return count;
}

Async<bool> Stream::read_exactly(std::span<char> buffer) {
  while (!buffer.empty()) {
    const std::size_t count = co_await read_some(buffer);
    if (count == 0) co_return false;
    buffer = buffer.subspan(count);
  }
  co_return true;
}

Async<bool> Stream::write(std::string_view data) {
  asio::error_code error;
  while (!data.empty() && !error) {
    const std::size_t count = co_await stream_.async_write_some(asio::buffer(data.data(), data.size()), into(error));
    data.remove_prefix(count);
  }
  co_return !error;
}

}  // namespace wherry
