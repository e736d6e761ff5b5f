#include "rpc/messages.h"

namespace wherry {

pb::Any to_any(std::string type_url, std::string value) {
  pb::Any any;
  any.set_type_url(std::move(type_url));
  any.set_value(std::move(value));
  return any;
}

pb::Timestamp to_timestamp(WallTime time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  pb::Timestamp timestamp;
  timestamp.set_seconds(seconds.time_since_epoch().count());
  timestamp.set_nanos(static_cast<int>(std::chrono::nanoseconds(time - seconds).count()));
  return timestamp;
}

WallTime from_timestamp(const pb::Timestamp& timestamp) {
  return WallTime(std::chrono::seconds(timestamp.seconds()) + std::chrono::nanoseconds(timestamp.nanos()));
}

std::map<std::string, std::string> to_map(const KeyValues& pairs) {
  std::map<std::string, std::string> map;
  for (const auto& pair : pairs) map[pair.key()] = pair.value();
  return map;
}

void from_map(const std::map<std::string, std::string>& map, KeyValues& pairs) {
  for (const auto& [key, value] : map) {
    pb::KeyValue& pair = *pairs.Add();
    pair.set_key(key);
    pair.set_value(value);
  }
}

Descriptor to_descriptor(const pb::Descriptor& message) {
  return {message.media_type(), message.digest(), message.size(), to_map(message.annotations())};
}

pb::Descriptor from_descriptor(const Descriptor& descriptor) {
  pb::Descriptor message;
  message.set_media_type(descriptor.media_type);
  message.set_digest(descriptor.digest);
  message.set_size(descriptor.size);
  from_map(descriptor.annotations, *message.mutable_annotations());
  return message;
}

}  // namespace wherry
