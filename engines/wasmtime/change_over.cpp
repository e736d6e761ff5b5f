#include "change_over.h"

#include <poll.h>

#include <utility>

#include "wherry/error.h"

namespace wherry {

ChangeOver::ChangeOver(LaterCode later, std::set<std::string> awaited, Server server, bool has_spare_thread)
    : later_(later), awaited_(std::move(awaited)), server_(std::move(server)), has_spare_thread_(has_spare_thread) {}

bool ChangeOver::step() {
  if (!loading_.valid() && !awaited_.empty() && has_news()) receive();
  if (loading_.valid()) {
    if (loading_.wait_for(std::chrono::seconds(0)) == std::future_status::timeout) return true;
    finish_loading();
  }
  has_old_code_ = has_old_code_ && !server_.release_old_code();
  return has_old_code_ || !awaited_.empty();
}

bool ChangeOver::has_news() const {
  pollfd news{later_.fd(), POLLIN, 0};
  return ::poll(&news, 1, 0) > 0;
}

void ChangeOver::receive() {
  std::optional<LaterCode::Part> part;
  try {
    part = later_.receive();
    if (!part) throw Error(Code::Unavailable, "the node did not compile it; containerd's log says why");
  } catch (const Error& error) {
    awaited_.clear();
    return give_up(error.what());
  }
  if (awaited_.erase(part->artifact) == 0) return;
  // Given both policies, it defers the work if no thread can be started after all.
  const std::launch policy = has_spare_thread_ ? std::launch::async | std::launch::deferred : std::launch::deferred;
  loading_ = std::async(policy, [this, part = *part] { server_.adopt(part); });
}

void ChangeOver::finish_loading() {
  try {
    loading_.get();
    has_old_code_ = true;
    if (awaited_.empty() && !has_failed_) server_.write_line("Serving HTTP with optimised code from now on");
  } catch (const Error& error) {
    give_up(error.what());
  }
}

void ChangeOver::give_up(const std::string& cause) {
  has_failed_ = true;
  server_.write_line("warning: serving on without optimised code: " + cause);
}

}  // namespace wherry
