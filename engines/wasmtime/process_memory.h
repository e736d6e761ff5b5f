// The gauge of a real server.
#pragma once

#include <functional>

#include "bridge.h"
#include "memory_gauge.h"

namespace wherry {

class ProcessMemory final : public MemoryGauge {
 public:
  ProcessMemory(const bridge::Pool& pool, std::function<void()> unload_code);

  std::uint64_t resident() override { return own_memory(); }
  std::uint64_t kept() override { return bridge::wherry_kept_memory(); }
  std::optional<ContainerMemory> container() override;
  std::uint64_t touched_by_thread() override;
  void release_kept(std::uint64_t leave) override;
  void trim_heap() override;
  void unload_code() override { unload_code_(); }
  void keep_spare_heap(bool keeps) override;

 private:
  std::uint32_t slots_;
  std::function<void()> unload_code_;
  bool has_small_pages_ = false;
  bool can_release_ = true;
};

}  // namespace wherry
