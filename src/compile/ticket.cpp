#include "compile/ticket.h"

#include <sys/socket.h>

#include <map>

#include "cache/inputs.h"
#include "cache/store.h"
#include "rpc/messages.h"
#include "sys/files.h"
#include "sys/logger.h"
#include "sys/selinux.h"
#include "sys/sockets.h"
#include "sys/workers.h"

namespace wherry {
namespace {

struct OpenTickets {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Ticket>> by_key;
};

OpenTickets& open_tickets() {
  static OpenTickets tickets;
  return tickets;
}

double seconds(std::uint64_t milliseconds) { return static_cast<double>(milliseconds) / 1000; }

}  // namespace

std::optional<Blob> find_code(const std::string& cache_dir, const std::string& entry) {
  const auto store = try_open_store(cache_dir);
  const auto found = store ? store->find(entry) : std::nullopt;
  if (!found) return std::nullopt;
  share_with_labelled_containers(found->fd());
  return reopen_as_code(*found);
}

std::shared_ptr<Ticket> Ticket::find(const std::string& key) {
  OpenTickets& tickets = open_tickets();
  const std::scoped_lock lock(tickets.mutex);
  std::erase_if(tickets.by_key, [](const auto& entry) { return entry.second.expired(); });
  const auto found = tickets.by_key.find(key);
  const auto ticket = found != tickets.by_key.end() ? found->second.lock() : nullptr;
  return ticket && !ticket->answer() ? ticket : nullptr;
}

std::shared_ptr<Ticket> Ticket::open(Subject subject, Fd socket) {
  auto ticket = std::make_shared<Ticket>(std::move(subject), std::move(socket));
  run_on_worker([ticket, container = log_subject()] {
    set_log_subject(container);
    Answer answer;
    try {
      answer = ticket->take_answer();
    } catch (const Error& error) {
      log(LogLevel::Warn, text("cannot take the code of {}: {}", ticket->subject_.description, error.what()));
    }
    ticket->settle(answer);
  });
  OpenTickets& tickets = open_tickets();
  const std::scoped_lock lock(tickets.mutex);
  tickets.by_key[ticket->subject_.key] = ticket;
  return ticket;
}

void Ticket::hurry(int socket) { std::ignore = ::send(socket, "!", 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

Ticket::Answer Ticket::take_answer() const {
  wait_readable(socket_.get(), kNever);
  std::vector<Fd> passed;
  const auto answer = decode<pb::JobAnswer>(receive_message(socket_.get(), &passed).value_or(""));
  if (answer.has_failure()) {
    // A quick compiler is not expected to take every guest.
    log(subject_.entry.ends_with(quick_name("")) ? LogLevel::Info : LogLevel::Warn,
        text("cannot compile {}: {}", subject_.description, answer.failure().text()));
    return {std::nullopt, answer.failure()};
  }
  if (!answer.has_code_size() || passed.empty()) return {};

  for (const auto& warning : answer.warnings()) log(LogLevel::Warn, warning);
  log(LogLevel::Info,
      text("{} {} in {:.1f} s, after a wait of {:.1f} s", answer.is_first() ? "compiled" : "another container compiled",
           subject_.description, seconds(answer.took_ms()), seconds(answer.queued_ms())));
  // The entry is the file whose pages other replicas share. The job's own is opened anew, so that they share nothing
  // else.
  if (auto code = answer.is_stored() ? find_code(subject_.cache_dir, subject_.entry) : std::nullopt) {
    return {std::move(code), std::nullopt};
  }
  share_with_labelled_containers(passed.front().get());
  return {Blob(open_file(fd_path(passed.front().get()), O_RDONLY).release(), answer.code_size()), std::nullopt};
}

void Ticket::settle(const Answer& answer) {
  std::vector<Delivery> deliveries;
  {
    const std::scoped_lock lock(mutex_);
    answer_ = answer;
    deliveries.swap(deliveries_);
  }
  answered_.cancel();
  for (const Delivery& deliver : deliveries) {
    if (answer.code) deliver(*answer.code);
  }
}

std::optional<Ticket::Answer> Ticket::answer() const {
  const std::scoped_lock lock(mutex_);
  return answer_;
}

void Ticket::on_answer(Delivery deliver) {
  std::unique_lock lock(mutex_);
  if (!answer_) return deliveries_.push_back(std::move(deliver));
  const std::optional<Blob> code = answer_->code;
  lock.unlock();
  if (code) deliver(*code);
}

std::optional<Ticket::Answer> Ticket::wait(Deadline deadline, const Cancellation* cancellation) const {
  wait_readable(answered_.fd(), deadline, cancellation);
  return answer();
}

}  // namespace wherry
