// This process's connection to a compile job. It lasts until the job answers, whatever becomes of the call that made
// it: so a compile stays wanted, and keeps its turn, for as long as a pod that asked for it exists.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "compile.pb.h"
#include "sys/deadline.h"
#include "wherry/blob.h"

namespace wherry {

class Ticket {
 public:
  using Delivery = std::function<void(const Blob& code)>;

  struct Subject {
    std::string key;  // The job's.
    std::string cache_dir;
    std::string entry;
    std::string description;  // For the log.
  };

  // If neither is set, the job was given up or has died.
  struct Answer {
    std::optional<Blob> code;
    std::optional<pb::CompileFailure> failure;
  };

  // Null if this process has no open ticket for the job.
  static std::shared_ptr<Ticket> find(const std::string& key);

  // A thread of its own takes the answer, and logs it.
  static std::shared_ptr<Ticket> open(Subject subject, Fd socket);

  Ticket(Subject subject, Fd socket) : subject_(std::move(subject)), socket_(std::move(socket)) {}

  // Tells the job that a guest waits.
  static void hurry(int socket);
  void hurry() const { hurry(socket_.get()); }

  // `deliver` gets the code if there is any, and is dropped either way.
  void on_answer(Delivery deliver);

  // Unset at the deadline.
  std::optional<Answer> wait(Deadline deadline, const Cancellation* cancellation) const;

 private:
  Answer take_answer() const;
  void settle(const Answer& answer);
  std::optional<Answer> answer() const;

  const Subject subject_;
  const Fd socket_;
  const Cancellation answered_;

  mutable std::mutex mutex_;
  std::optional<Answer> answer_;
  std::vector<Delivery> deliveries_;
};

// The cache's entry, opened so that it can be mapped as code but neither written to nor reopened for writing.
std::optional<Blob> find_code(const std::string& cache_dir, const std::string& entry);

}  // namespace wherry
