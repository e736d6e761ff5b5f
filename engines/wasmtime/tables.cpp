#include "tables.h"

#include <bit>
#include <memory>

#include "lend.h"

namespace wherry {
namespace {

using bridge::Object;

// An Object among the arguments becomes the pointer that the method takes.
template <typename Class, typename Result, typename... Parameters>
Result call_on(Object object, Result (Class::*method)(Parameters...), auto... arguments) {
  return (static_cast<Class*>(object)->*method)(static_cast<Parameters>(arguments)...);
}

template <typename Class, typename Result, typename... Parameters>
Result call_on(Object object, Result (Class::*method)(Parameters...) const, auto... arguments) {
  return (static_cast<const Class*>(object)->*method)(arguments...);
}

// A method as a table's function, whose type supplies the other template arguments. No exception may unwind into Rust.
template <auto Method, typename Result, typename... Arguments>
Result call(Object object, Arguments... arguments) noexcept {
  return call_on(object, Method, arguments...);
}

bridge::LookupStatus look_up(Object policy, bridge::Text name, bridge::Sink<bridge::Address> addresses) noexcept {
  const Lookup found = static_cast<NetworkPolicy*>(policy)->look_up(name);
  for (const IpAddress& address : found.addresses) addresses(std::bit_cast<bridge::Address>(address));
  switch (found.status) {
    case Lookup::Status::Found:
      return bridge::LookupStatus::Found;
    case Lookup::Status::Denied:
      return bridge::LookupStatus::Denied;
    case Lookup::Status::NoSuchName:
      return bridge::LookupStatus::NoSuchName;
    case Lookup::Status::TryAgain:
      return bridge::LookupStatus::TryAgain;
    default:
      return bridge::LookupStatus::Failed;
  }
}

bool may_connect(Object policy, bridge::Text name, bridge::Address address, std::uint16_t port) noexcept {
  return static_cast<NetworkPolicy*>(policy)->may_connect(name, std::bit_cast<IpAddress>(address), port);
}

}  // namespace

bridge::FileTable table_of(ComponentFiles& files, bool waits_elsewhere) {
  return {.object = &files,
          .waits_elsewhere = waits_elsewhere,
          .open = call<&ComponentFiles::open>,
          .inspect = call<&ComponentFiles::inspect>,
          .make_folder = call<&ComponentFiles::make_folder>,
          .remove_folder = call<&ComponentFiles::remove_folder>,
          .remove_file = call<&ComponentFiles::remove_file>,
          .rename = call<&ComponentFiles::rename>,
          .link = call<&ComponentFiles::link>,
          .symlink = call<&ComponentFiles::symlink>,
          .read_link = call<&ComponentFiles::read_link>,
          .set_times_at = call<&ComponentFiles::set_times_at>,
          .set_times = call<&ComponentFiles::set_times>,
          .take_paths_literally = call<&ComponentFiles::take_paths_literally>};
}

bridge::NetworkTable table_of(NetworkPolicy& policy, bool has_spare_thread) {
  return {.object = &policy,
          .enabled = policy.enabled(),
          .restricted = policy.restricted(),
          .has_spare_thread = has_spare_thread,
          .look_up = look_up,
          .may_connect = may_connect};
}

bridge::AdmissionTable table_of(Admission& admission) {
  return {.object = &admission,
          .enter = call<&Admission::enter>,
          .admit = call<&Admission::admit>,
          .resume = call<&Admission::resume>,
          .pause = call<&Admission::pause>,
          .grow = call<&Admission::grow>,
          .reserve = call<&Admission::reserve>,
          .largest_copy = call<&Admission::largest_copy>,
          .abandon = call<&Admission::abandon>,
          .leave = call<&Admission::leave>,
          .keep = call<&Admission::keep>,
          .retire = call<&Admission::retire>,
          .sweep = call<&Admission::sweep>,
          .tick = call<&Admission::tick>,
          .is_busy = call<&Admission::is_busy>};
}

bridge::ChangeOverTable table_of(ChangeOver* change_over) {
  return {.object = change_over, .step = call<&ChangeOver::step>, .interval = count_of(ChangeOver::kInterval)};
}

bridge::ClockTable table_of(ConnectionRules& rules) {
  const auto open = [](Object object) noexcept -> Object {
    return std::make_unique<ConnectionClock>(*static_cast<ConnectionRules*>(object)).release();
  };
  return {.object = &rules,
          .open = open,
          .note = call<&ConnectionClock::note>,
          .receive = call<&ConnectionClock::receive>,
          .hold_ahead = call<&ConnectionClock::hold_ahead>,
          .check = call<&ConnectionClock::check>,
          .close = [](Object clock) noexcept { delete static_cast<ConnectionClock*>(clock); }};
}

bridge::LogTable table_of(RequestLog& log) {
  return {.object = &log, .failure = call<&RequestLog::failure>, .trouble = call<&RequestLog::trouble>};
}

bridge::OutputTable table_of(OutputBuffer& buffer) {
  return {.object = &buffer,
          .write = call<&OutputBuffer::write>,
          .has_room = call<&OutputBuffer::has_room>,
          .flush = call<&OutputBuffer::flush>};
}

}  // namespace wherry
