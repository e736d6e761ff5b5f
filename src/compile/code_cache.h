// Compiled code for a source: found in the node's cache, or made by one job however many containers ask for it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "cache/inputs.h"
#include "compile/ticket.h"

namespace wherry {

class CompileLocks;
class JobFiles;

// Who asks. It borrows all that it is given.
struct Requester {
  const Engine& engine;
  Executables& executables;
  const Settings& settings;
  std::function<std::string()> image;  // Its name, or empty. Asked only if something must be compiled.
  Deadline deadline = kNever;
  const Cancellation* cancellation = nullptr;
};

class CodeCache {
 public:
  CodeCache(const Requester& requester, std::vector<HashedInput> inputs, Tier tier = Tier::Optimised);

  const std::string& entry() const { return entry_; }
  const std::vector<HashedInput>& inputs() const { return order_.inputs; }
  Tier tier() const { return order_.tier; }

  // What these return cannot be written to, nor reopened for writing.
  std::optional<Blob> find() const;

  // Starts or joins what compile() will wait for, and leaves any failure for that to report.
  void begin();

  // Waits. The compile goes on after a deadline or a cancellation. A recent failure is repeated without a new attempt.
  Blob compile();

  // Returns at once, and fails no start. `deliver` may be empty.
  void compile_in_background(Ticket::Delivery deliver) const;

  // For an entry that the engine could not load: it is compiled again.
  void distrust_entry() { distrusts_entry_ = true; }

  void forget_failure() const;

 private:
  enum class Need : std::uint8_t {
    Stored,  // Only for the next start.
    Later,   // For a guest that is running.
    Now,
  };

  // Null if the entry has appeared meanwhile.
  std::shared_ptr<Ticket> join(Need need) const;
  Fd start_job(const JobFiles& files, const CompileLocks& locks, const std::string& label, Need need) const;
  std::string label() const;
  std::string first_name() const;

  const Requester& requester_;
  CompileOrder order_;
  std::string entry_;
  bool distrusts_entry_ = false;
  std::shared_ptr<Ticket> begun_;
};

// Calls `take` with each one's place, in order, while the compiles of those after it are under way.
void compile_together(std::vector<CodeCache>& caches, const std::function<void(std::size_t)>& take);

}  // namespace wherry
