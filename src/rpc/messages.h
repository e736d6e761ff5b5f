// Protobuf's well-known types, and decoding with an error.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>

#include "common.pb.h"
#include "sys/fail.h"
#include "wherry/runtime_context.h"

namespace wherry {

using WallTime = std::chrono::system_clock::time_point;
using KeyValues = google::protobuf::RepeatedPtrField<pb::KeyValue>;

template <typename Message>
Message decode(std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    fail(Code::InvalidArgument, "received a malformed {}", message.GetTypeName());
  }
  return message;
}

pb::Any to_any(std::string type_url, std::string value);
pb::Timestamp to_timestamp(WallTime time);
WallTime from_timestamp(const pb::Timestamp& timestamp);

std::map<std::string, std::string> to_map(const KeyValues& pairs);
void from_map(const std::map<std::string, std::string>& map, KeyValues& pairs);

Descriptor to_descriptor(const pb::Descriptor& message);
pb::Descriptor from_descriptor(const Descriptor& descriptor);

}  // namespace wherry
