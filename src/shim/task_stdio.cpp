#include "shim/task_stdio.h"

#include <sys/ioctl.h>

#include <csignal>

#include "sys/files.h"
#include "wherry/log.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;

bool has_event(const Fd& fd, short event) {
  pollfd state{fd.get(), 0, 0};
  return ::poll(&state, 1, 0) > 0 && (state.revents & event) != 0;
}

bool has_unread_data(const Fd& pipe) {
  int count = 0;
  return ::ioctl(pipe.get(), FIONREAD, &count) == 0 && count > 0;
}

// Reads on when writing fails, so that a full disk does not stop the process.
Async<> copy(Stream& from, std::optional<Stream>& to) {
  std::vector<char> buffer(32 << 10);
  for (bool warned = false;;) {
    const std::size_t count = co_await from.read_some(buffer);
    if (count == 0) co_return;
    if (!to) continue;
    const bool written = co_await to->write({buffer.data(), count});
    if (!written && to->fd() >= 0 && !std::exchange(warned, true))
      log(LogLevel::Warn, "cannot pass on a task's input or output");
  }
}

}  // namespace

Stdio::Stdio(Children& children, StdioFiles files)
    : loop_(children.loop()), files_(std::move(files)), logger_(children, std::move(files_.logger)), changed_(loop_) {
  files_.for_process = {};
  if (files_.console) {
    files_.outputs[0].relayed = duplicate(files_.console.get());
    if (files_.input) files_.relayed_input = duplicate(files_.console.get());
  }
  if (files_.relayed_input) {
    input_.from.emplace(loop_, duplicate(files_.input.get()));
    input_.to.emplace(loop_, std::move(files_.relayed_input));
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    OutputFiles& output = files_.outputs.at(i);
    if (!output.relayed) continue;
    ++copying_;
    outputs_.at(i).from.emplace(loop_, std::move(output.relayed));
    if (output.sink) outputs_.at(i).to.emplace(loop_, duplicate(output.sink.get()));
  }
}

std::shared_ptr<Stdio> Stdio::begin(Children& children, StdioFiles files) {
  auto self = std::make_shared<Stdio>(children, std::move(files));
  if (self->input_.from) detach(self->loop_, carry_input(self));
  if (self->logger_.running()) detach(self->loop_, watch_logger(self));
  for (std::size_t i = 0; i < self->outputs_.size(); ++i) detach(self->loop_, carry_output(self, i));
  return self;
}

// `ctr` never asks to close an input that ended before Create returned. So a client that has already left is taken at
// its word, and only one that is still there may leave and come back.
void Stdio::on_start() {
  if (!files_.spare_writer) return;
  files_.spare_writer.reset();
  if (!has_event(files_.input, POLLHUP))
    files_.spare_writer = open_file(fd_path(files_.input.get()), O_WRONLY | O_NONBLOCK);
}

void Stdio::on_exit() {
  exited_ = true;
  files_.input.reset();
  close_input();
  for (auto* stream : {&input_.from, &input_.to}) {
    if (*stream) (*stream)->close();
  }
  changed_.notify();
}

void Stdio::resize(ConsoleSize size) {
  if (files_.console) resize_terminal(files_.console.get(), size);
}

Async<> Stdio::carry_input(std::shared_ptr<Stdio> self) {
  if (self->input_.from) co_await copy(*self->input_.from, self->input_.to);
  self->input_.to.reset();
}

Async<> Stdio::carry_output(std::shared_ptr<Stdio> self, std::size_t index) {
  Route& route = self->outputs_.at(index);
  if (route.from) {
    co_await copy(*route.from, route.to);
    route.from.reset();
    route.to.reset();
    --self->copying_;
    self->changed_.notify();
  }
  co_await self->changed_.until([&] { return self->exited_; });
  co_await self->release(self->files_.outputs.at(index));
}

// The client sees the end when the last writer goes. If it is away just now, as containerd is during a restart, the
// FIFO must stay open for it, or the rest of the output would go too.
Async<> Stdio::release(OutputFiles& output) {
  const bool is_fifo = static_cast<bool>(std::exchange(output.spare_reader, {}));
  for (auto pause = 1ms; is_fifo && !closed_ && has_event(output.sink, POLLERR); pause = std::min(pause * 2, 1000ms)) {
    if (pause == 1000ms && !has_unread_data(output.sink)) break;
    co_await changed_.until([this] { return closed_; }, after(pause));
  }
  output.sink.reset();
}

Async<> Stdio::watch_logger(std::shared_ptr<Stdio> self) {
  co_await self->logger_.exit();
  self->changed_.notify();
}

Async<> Stdio::close() {
  on_exit();
  co_await changed_.until([this] { return copying_ == 0; }, after(2s));
  closed_ = true;
  changed_.notify();
  for (auto& route : outputs_) {
    if (route.from) route.from->close();
    if (route.to) route.to->close();
  }
  // The end of its input tells a logger to finish. Only one that does not is asked, and then told.
  for (const auto& [patience, signal] : std::array{std::pair{2s, SIGTERM}, std::pair{10s, SIGKILL}}) {
    co_await changed_.until([this] { return !logger_.running(); }, after(patience));
    logger_.signal(signal);
  }
}

}  // namespace wherry
