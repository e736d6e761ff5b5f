// Drives Admission as the bridge does, on a model of the process's memory.
#pragma once

#include <gmock/gmock.h>

#include <map>
#include <memory>
#include <utility>

#include "wasmtime/admission.h"

namespace wherry::admission_test {

using namespace std::chrono_literals;
using enum bridge::Verdict;
using bridge::Shortage;

inline constexpr std::uint64_t kKiB = 1 << 10;
inline constexpr std::uint64_t kMiB = 1 << 20;
inline constexpr MemoryLimits kPod{.total = 128 * kMiB, .initial_memory = 44 * kMiB, .threads = 1};

inline Time now;
inline Time fake_time() { return now; }

inline bridge::Waker waker_of(bool& woken) {
  return {&woken, [](bridge::Object flag) { *static_cast<bool*>(flag) = true; }};
}

class Model final : public MemoryGauge {
 public:
  std::uint64_t resident() override {
    std::uint64_t all = (4 * kMiB) + buffers + pool + free_heap;
    for (const auto& [unused, bytes] : instances) all += bytes;
    return all;
  }
  std::uint64_t kept() override { return pool; }
  std::optional<ContainerMemory> container() override { return cgroup; }
  std::uint64_t touched_by_thread() override { return touched; }
  void release_kept(std::uint64_t leave) override { pool = std::min(pool, leave); }
  void trim_heap() override { free_heap = 0; }
  void unload_code() override {
    EXPECT_THAT(instances, testing::IsEmpty());
    pool = 0;
    ++unloadings;
  }
  void keep_spare_heap(bool keeps) override { keeps_spare_heap = keeps; }

  std::map<bridge::Object, std::uint64_t> instances;
  std::uint64_t buffers = 0;
  std::uint64_t pool = 0;
  std::uint64_t free_heap = 0;
  std::uint64_t touched = 0;
  int unloadings = 0;
  bool keeps_spare_heap = true;
  ContainerMemory cgroup;
};

// An instance is known by the address of its account.
class Request {
 public:
  Request(Admission& admission, Model& model, const bridge::Peer* probe, bridge::Claim claim = {})
      : admission_(admission), model_(model), ticket_(admission.enter(claim, probe, waker_of(woken))) {
    ask();
  }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() {
    if (account != nullptr) retire(account);
    admission_.leave(ticket_);
  }

  bridge::Verdict ask() {
    bridge::Grant grant{};
    woken = false;
    answer = admission_.admit(ticket_, &grant);
    account = static_cast<Admission::Account*>(grant.account);
    is_reused = grant.idle_instance != nullptr;
    return answer.verdict;
  }

  bridge::Verdict grow(std::uint64_t bytes, std::uint64_t current = 1) {
    woken = false;
    return admission_.grow(ticket_, current, bytes).verdict;
  }

  bridge::Verdict reserve(std::uint64_t bytes) { return admission_.reserve(ticket_, bytes).verdict; }

  // The guest has a time slice, if it may, and touches so many new bytes.
  bridge::Verdict run(std::uint64_t bytes = 0, bool preempted = false) {
    woken = false;
    const bridge::Answer allowed = admission_.resume(ticket_);
    if (allowed.verdict == Overloaded) shed_for = allowed.shortage;
    if (allowed.verdict != Granted) return allowed.verdict;
    model_.instances[account] += bytes;
    model_.touched += bytes;
    admission_.pause(ticket_, preempted);
    return Granted;
  }

  // It has a slice that lasts so long, and the ticker sees it.
  void spin(Duration time) {
    ASSERT_EQ(admission_.resume(ticket_).verdict, Granted);
    now += time;
    admission_.tick();
    admission_.pause(ticket_, true);
  }

  void abandon() { admission_.abandon(ticket_); }

  // The guest returns. Its response may still be on its way.
  bool finish() {
    Admission::Account* const instance = std::exchange(account, nullptr);
    const bool kept = admission_.keep(instance, instance);
    if (!kept) retire(instance);
    return kept;
  }

  bridge::Answer answer{};
  Admission::Account* account = nullptr;
  std::optional<Shortage> shed_for;
  bool is_reused = false;
  bool woken = false;

 private:
  void retire(Admission::Account* instance) {
    model_.instances.erase(instance);
    admission_.retire(instance);
  }

  Admission& admission_;
  Model& model_;
  Admission::Ticket* ticket_;
};

using Requests = std::vector<std::unique_ptr<Request>>;

class AdmissionTest : public testing::Test {
 protected:
  void TearDown() override {
    now += 1h;
    sweep();
    EXPECT_FALSE(admission->is_busy());
    EXPECT_EQ(admission->statistics().instances, 0);
  }

  void limit(std::uint32_t instances, std::uint32_t queue, std::uint32_t reuse = 1, MemoryLimits memory = {}) {
    model.cgroup = {.limit = memory.total};
    admission.emplace(AdmissionLimits{instances, {reuse, reuse}, queue, 10s, 60s, memory, deepest_chain}, model,
                      fake_time);
    sweep();
  }

  std::unique_ptr<Request> arrive(bridge::Claim claim = {}) {
    return std::make_unique<Request>(*admission, model, nullptr, claim);
  }

  std::unique_ptr<Request> probe(std::uint8_t from) {
    const bridge::Peer peer{{from}};
    return std::make_unique<Request>(*admission, model, &peer);
  }

  // Requests that each touch `bytes` and sleep, until one is not let in or there are `most`.
  Requests fill(std::uint64_t bytes, std::size_t most = 1000) {
    Requests held;
    while (held.size() < most) {
      auto request = arrive();
      if (request->answer.verdict != Granted) break;
      request->run(bytes);
      for (int ticks = 0; ticks < 100; ++ticks) admission->tick();
      held.push_back(std::move(request));
    }
    return held;
  }

  // The threads keep up meanwhile.
  void pass(Duration time) {
    if (sweeper_woken) sweep();
    now += time;
    admission->tick();
  }

  std::vector<bridge::Object> sweep() {
    std::vector<bridge::Object> dropped;
    sweeper_woken = false;
    while (bridge::Object instance = admission->sweep(waker_of(sweeper_woken)).idle_instance) {
      dropped.push_back(instance);
      model.instances.erase(instance);
      admission->retire(static_cast<Admission::Account*>(instance));
    }
    return dropped;
  }

  Model model;
  std::uint32_t deepest_chain = 0;
  std::optional<Admission> admission;
  bool sweeper_woken = false;
};

}  // namespace wherry::admission_test
