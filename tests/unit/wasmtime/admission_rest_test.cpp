// When a server that has nothing to do unloads its code.
#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

class Rest : public AdmissionTest {
 protected:
  // The sweeper runs only when it has asked to, or is woken.
  void idle_for(Duration time) {
    for (const Time end = now + time; now < end;) {
      sweep();
      const Duration wait(admission->sweep(waker_of(sweeper_woken)).wait);
      if (wait > end - now) {
        now = end;
        return;
      }
      now += wait;
      sweep();
    }
  }
};

TEST_F(Rest, ComesOnceAfterTheLastRequest) {
  limit(4, 4);
  idle_for(kRestAfter - 1s);
  arrive()->finish();
  idle_for(kRestAfter - 1s);
  EXPECT_EQ(model.unloadings, 0);
  idle_for(1s);
  EXPECT_EQ(model.unloadings, 1);
  idle_for(1h);
  EXPECT_EQ(model.unloadings, 1);
}

TEST_F(Rest, IsNotPutOffByProbesAndFollowsEach) {
  limit(4, 4);
  for (int probes = 0; probes < 6; ++probes) {
    probe(1)->finish();
    idle_for(10s);
  }
  EXPECT_EQ(model.unloadings, 4);
}

TEST_F(Rest, WaitsForARequestThatTakesLong) {
  limit(4, 4);
  auto request = arrive();
  request->run(kMiB);
  idle_for(1h);
  request.reset();
  idle_for(kRestAfter - 1s);
  EXPECT_EQ(model.unloadings, 0);
}

TEST_F(Rest, WaitsForAnIdleInstanceWhichProbesAloneDoNotKeep) {
  limit(4, 4, 1000);
  EXPECT_TRUE(arrive()->finish());
  idle_for(50s);
  EXPECT_TRUE(probe(1)->finish());
  idle_for(10s);
  EXPECT_EQ(model.unloadings, 0);
  EXPECT_FALSE(probe(1)->finish());
  idle_for(2s);
  EXPECT_EQ(model.unloadings, 1);
}

}  // namespace
}  // namespace wherry::admission_test
