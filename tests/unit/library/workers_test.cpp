#include "sys/workers.h"

#include <gtest/gtest.h>

#include <latch>
#include <memory>

namespace wherry {
namespace {

TEST(Workers, NoJobWaitsForAnother) {
  // The second burst meets the idle threads of the first, which are too few.
  for (const int jobs : {3, 20}) {
    const auto together = std::make_shared<std::latch>(jobs + 1);
    for (int job = 0; job < jobs; ++job) run_on_worker([together] { together->arrive_and_wait(); });
    together->arrive_and_wait();
    EXPECT_TRUE(together->try_wait());
  }
}

}  // namespace
}  // namespace wherry
