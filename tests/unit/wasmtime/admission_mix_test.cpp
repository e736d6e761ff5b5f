// Admission under seeded mixes of all that guests and clients do.
#include <algorithm>
#include <random>

#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

// Nobody asks again unless woken, so a lost wake-up leaves a request waiting at the end.
TEST_F(AdmissionTest, AnyMixStaysUnderTheLimitAndGetsItsCapacityBack) {
  constexpr std::uint32_t kInstances = 24;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    limit(kInstances, 4, 1 + (seed % 3), kPod);
    const std::size_t capacity = fill(5 * kMiB).size();
    Requests requests;
    std::map<bridge::Object, std::uint64_t> untouched;
    const auto settle = [&] {
      if (sweeper_woken) sweep();
      for (const auto& request : requests) {
        if (request->woken && request->answer.verdict == Wait) request->ask();
      }
      std::erase_if(untouched, [&](const auto& each) { return !model.instances.contains(each.first); });
    };

    for (int step = 0; step < 400; ++step) {
      if (requests.empty() || random() % 3 == 0) requests.push_back(random() % 8 == 0 ? probe(random() % 4) : arrive());
      const auto place = requests.begin() + static_cast<long>(random() % requests.size());
      Request& request = **place;
      const std::uint64_t action = random() % 12;
      if (request.shed_for || action == 0) {
        requests.erase(place);
      } else if (action == 1) {
        pass(Duration(random() % 300));
      } else if (action == 2) {
        request.abandon();
      } else if (request.account != nullptr && request.run() == Granted) {
        // Granted growth may be touched all at once, and up to a slice's worth of anything else.
        const std::uint64_t bytes = random() % (40 * kMiB);
        if (action < 5 && request.grow(bytes) == Granted) untouched[request.account] += bytes;
        if (action == 5) request.run(std::exchange(untouched[request.account], 0));
        if (action > 6) request.run(std::exchange(untouched[request.account], 0) + (bytes / 6), action % 2 == 0);
        if (action == 6 && request.grow(0) == Granted) request.finish();
      }
      settle();

      const AdmissionStatistics statistics = admission->statistics();
      ASSERT_LE(model.resident(), *kPod.total) << seed;
      ASSERT_LE(statistics.instances, kInstances + kProbePlaces) << seed;
    }

    for (; !requests.empty(); settle()) {
      const auto ended = std::ranges::find_if(requests, [](const auto& each) { return each->answer.verdict != Wait; });
      ASSERT_NE(ended, requests.end()) << seed;
      requests.erase(ended);
    }
    TearDown();
    EXPECT_EQ(fill(5 * kMiB).size(), capacity) << seed;
    EXPECT_EQ(arrive()->grow(100 * kMiB), Granted) << seed;
  }
}

}  // namespace
}  // namespace wherry::admission_test
