#include "shim/oom_watch.h"

#include <sys/eventfd.h>

#include <array>

#include "sys/files.h"
#include "sys/text.h"

namespace wherry {
namespace {

// Empty when the cgroup has no memory controller.
Fd subscribe(const Cgroup& cgroup) {
  const auto folder = cgroup.folder("memory");
  if (!folder) return {};
  Fd watched =
      open_if_exists(AT_FDCWD, *folder + (cgroup.is_v2() ? "/memory.events" : "/memory.oom_control"), O_RDONLY);
  if (cgroup.is_v2() || !watched) return watched;
  Fd event(::eventfd(0, EFD_CLOEXEC));
  const Fd control = open_if_exists(AT_FDCWD, *folder + "/cgroup.event_control", O_WRONLY);
  const std::string request = text("{} {}", event.get(), watched.get());
  return ::write(control.get(), request.data(), request.size()) > 0 ? std::move(event) : Fd();
}

}  // namespace

OomWatch::OomWatch(Cgroup cgroup, std::function<void()> on_kill)
    : cgroup_(std::move(cgroup)), on_kill_(std::move(on_kill)), kills_(cgroup_.oom_kills()) {}

std::shared_ptr<OomWatch> OomWatch::begin(Loop& loop, const Cgroup& cgroup, std::function<void()> on_kill) {
  auto self = std::make_shared<OomWatch>(cgroup, std::move(on_kill));
  if (Fd notices = subscribe(cgroup)) {
    self->notices_.emplace(loop, std::move(notices));
    detach(loop, watch(self));
  }
  return self;
}

Async<> OomWatch::watch(std::shared_ptr<OomWatch> self) {
  if (!self->notices_) co_return;
  Stream& notices = *self->notices_;
  std::array<char, 256> content{};
  for (std::uint64_t shortages = 0;;) {
    if (self->cgroup_.is_v2()) {
      // Reading from the start is what makes the file notify again.
      const auto size = ::pread(notices.fd(), content.data(), content.size(), 0);
      if (size <= 0) co_return;
      const std::uint64_t now = keyed_value({content.data(), static_cast<std::size_t>(size)}, "oom");
      self->suspected_ |= std::exchange(shortages, now) < now;
      self->look();
      co_await notices.urgent();
    } else {
      const std::size_t size = co_await notices.read_some(content);
      // Removing the cgroup notifies too.
      if (size == 0 || !self->cgroup_.read("memory.oom_control")) co_return;
      self->suspected_ = true;
      self->look();
    }
  }
}

bool OomWatch::look() {
  const std::uint64_t kills = cgroup_.oom_kills();
  if (kills <= kills_) return false;
  kills_ = kills;
  suspected_ = false;
  if (on_kill_) on_kill_();
  return true;
}

void OomWatch::on_exit(bool by_sigkill) {
  // systemd removes an empty scope at once, and the count with it. The shortage is announced earlier than the kill.
  if (!look() && by_sigkill && suspected_ && !cgroup_.read("memory.stat") && on_kill_) on_kill_();
}

void OomWatch::stop() {
  on_kill_ = nullptr;
  if (notices_) notices_->close();
}

}  // namespace wherry
