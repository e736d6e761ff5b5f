#include "change_over.h"

#include <poll.h>

#include <utility>

#include "wherry/error.h"

namespace wherry {

ChangeOver::ChangeOver(LaterCode later, Server server, bool has_spare_thread)
    : later_(later), server_(std::move(server)), has_spare_thread_(has_spare_thread) {}

bool ChangeOver::step() {
  if (stage_ == Stage::Waiting && has_news()) {
    // Given both policies, it defers the work if no thread can be started after all.
    const std::launch policy = has_spare_thread_ ? std::launch::async | std::launch::deferred : std::launch::deferred;
    loading_ = std::async(policy, [this] { receive_and_adopt(); });
    stage_ = Stage::Loading;
  }
  if (stage_ == Stage::Loading && loading_.wait_for(std::chrono::seconds(0)) != std::future_status::timeout) {
    stage_ = finish_loading();
  }
  if (stage_ == Stage::Draining && server_.release_old_code()) stage_ = Stage::Done;
  return stage_ != Stage::Done;
}

bool ChangeOver::has_news() const {
  pollfd news{later_.fd(), POLLIN, 0};
  return ::poll(&news, 1, 0) > 0;
}

void ChangeOver::receive_and_adopt() const {
  const std::optional<LaterCode::Part> part = later_.receive();
  if (!part) throw Error(Code::Unavailable, "the node did not compile it; containerd's log says why");
  server_.adopt(part->code);
}

ChangeOver::Stage ChangeOver::finish_loading() {
  Stage next = Stage::Draining;
  try {
    loading_.get();
    server_.write_line("Serving HTTP with optimised code from now on");
  } catch (const Error& error) {
    server_.write_line(std::string("warning: serving on without optimised code: ") + error.what());
    next = Stage::Done;
  }
  server_.adopt = nullptr;  // It holds descriptors.
  return next;
}

}  // namespace wherry
