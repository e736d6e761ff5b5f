// Containers and tasks, described in the Task service's messages.
#pragma once

#include <string>

#include "shim/container.h"
#include "task.pb.h"

namespace wherry {

pb::PidResponse pid_reply(const Task& task);
pb::WaitResponse wait_reply(const Task& task);
pb::DeleteResponse delete_reply(const Task& task);
pb::StateResponse state_reply(const Container& container, const std::string& exec_id);
pb::PidsResponse pids_reply(const Container& container);

}  // namespace wherry
