#include "handlers.h"

#include <algorithm>

#include "config.h"
#include "errors.h"
#include "lend.h"
#include "stack.h"
#include "wherry/system.h"

namespace wherry {

Handlers::Handlers(const RuntimeContext& context, std::vector<LaterCode::Part> parts, bool scans_pagemap, bool chains)
    : context_(context), parts_(std::move(parts)), is_loaded_(parts_.size(), true) {
  std::ranges::transform(parts_, std::back_inserter(shapes_), shape_of, &LaterCode::Part::code);
  capacity_ = plan_capacity(context.options(), context.limits(), shapes_, this_machine(scans_pagemap), chains);
  try {
    map_all();
  } catch (const Error& error) {
    why_no_pool_ = error.what();
    components_.clear();
    engines_.clear();
    map_all();
  }
}

void Handlers::map_all() {
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const std::size_t first =
        std::ranges::find(parts_, parts_[i].artifact, &LaterCode::Part::artifact) - parts_.begin();
    components_.push_back(first < i ? components_[first] : map(parts_[i].code, shapes_[i]));
  }
}

MappedComponent Handlers::map(const Blob& compiled, const Shape& shape) {
  const EngineKind kind{shape.tier, shape.outline.concurrent};
  if (!engines_.contains(kind)) {
    engines_.emplace(kind, make_runtime_engine(context_, shape, why_no_pool_ ? nullptr : &capacity_.pool));
  }
  return {engines_.at(kind), compiled, shape};
}

// Such an engine then goes with the last instance of its code.
void Handlers::forget_quick_engines() {
  if (std::ranges::count(shapes_, Tier::Quick, &Shape::tier) > 0) return;
  std::erase_if(engines_, [](const auto& engine) { return engine.first.first == Tier::Quick; });
}

// To every handler of the part's artifact.
void Handlers::give(const LaterCode::Part& part) {
  const Shape shape = shape_of(part.code);
  std::optional<MappedComponent> component;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (parts_[i].artifact != part.artifact) continue;
    if (shape.outline != shapes_[i].outline) {
      throw Error(Code::DataLoss, kLoading + std::string(": it is another guest's"));
    }
    if (!component) blob_folder_.work_in([&] { component = map(part.code, shape); });
    throw_if(bridge::wherry_replace_code(linked_[i], component->capi()), Code::InvalidArgument, "link the component");
    parts_[i].code = part.code;
    shapes_[i] = shape;
    is_loaded_[i] = true;
  }
  forget_quick_engines();
}

void Handlers::unload() {
  const std::scoped_lock lock(mutex_);
  std::ranges::for_each(linked_, bridge::wherry_unload_code);
  is_loaded_.assign(is_loaded_.size(), false);
  engines_.clear();
}

void Handlers::reload(std::size_t handler) {
  const std::scoped_lock lock(mutex_);
  if (!is_loaded_.at(handler)) give(LaterCode::Part(parts_[handler]));
}

CodeChanges Handlers::code_changes() {
  const auto reload = [](bridge::Object self, std::uint32_t handler, bridge::Sink<bridge::Text> failure) noexcept {
    try {
      static_cast<Handlers*>(self)->reload(handler);
    } catch (const Error& error) {
      failure(bridge::lend_text(error.what()));
    }
  };
  const auto adopt = [this](const LaterCode::Part& part) {
    const std::scoped_lock lock(mutex_);
    give(part);
  };
  CodeChanges changes{.awaited = {}, .adopt = adopt, .unload = [this] { unload(); }, .table = {this, reload}};
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (shapes_[i].tier == Tier::Quick) changes.awaited.insert(parts_[i].artifact);
  }
  return changes;
}

void Handlers::serve(std::vector<const bridge::LinkedComponent*> linked, const Front& front) {
  linked_ = std::move(linked);
  if (why_no_pool_) {
    tell_user("warning: serving without an instance pool: " + *why_no_pool_);
    const Shape largest = largest_of(shapes_);
    std::uint32_t& instances = capacity_.admission.instances;
    instances = addressable_instances(options_for(largest.tier, context_), largest, instances);
  }
  serve_http(context_, linked_, capacity_, front, code_changes());
}

}  // namespace wherry
