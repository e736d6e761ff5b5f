#include "handlers.h"

#include <algorithm>

#include "config.h"
#include "errors.h"
#include "stack.h"
#include "wherry/system.h"

namespace wherry {

Handlers::Handlers(const RuntimeContext& context, const std::vector<LaterCode::Part>& parts, bool scans_pagemap,
                   bool chains) {
  for (const LaterCode::Part& part : parts) {
    artifacts_.push_back(part.artifact);
    shapes_.push_back(shape_of(part.code));
  }
  capacity_ = plan_capacity(context.options(), context.limits(), shapes_, this_machine(scans_pagemap), chains);
  if (context.later_code()) blob_folder_ = std::make_shared<BlobFolder>();
  try {
    map_all(context, parts);
  } catch (const Error& error) {
    why_no_pool_ = error.what();
    components_.clear();
    engines_.clear();
    map_all(context, parts);
  }
  std::erase_if(engines_, [](const auto& engine) { return engine.first.first == Tier::Quick; });
}

void Handlers::map_all(const RuntimeContext& context, const std::vector<LaterCode::Part>& parts) {
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::size_t first = std::ranges::find(artifacts_, artifacts_[i]) - artifacts_.begin();
    components_.push_back(first < i ? components_[first] : map(context, parts[i].code, shapes_[i]));
  }
}

MappedComponent Handlers::map(const RuntimeContext& context, const Blob& compiled, const Shape& shape) {
  const EngineKind kind{shape.tier, shape.outline.concurrent};
  if (!engines_.contains(kind)) {
    engines_.emplace(kind, make_runtime_engine(context, shape, why_no_pool_ ? nullptr : &capacity_.pool));
  }
  return {engines_.at(kind), compiled, shape};
}

void Handlers::serve(const RuntimeContext& context, const std::vector<const bridge::LinkedComponent*>& linked,
                     const Front& front) {
  if (why_no_pool_) {
    tell_user("warning: serving without an instance pool: " + *why_no_pool_);
    const Shape largest = largest_of(shapes_);
    std::uint32_t& instances = capacity_.admission.instances;
    instances = addressable_instances(options_for(largest.tier, context), largest, instances);
  }
  serve_http(context, linked, capacity_, front, awaited_code(context, linked));
}

AwaitedCode Handlers::awaited_code(const RuntimeContext& context,
                                   const std::vector<const bridge::LinkedComponent*>& linked) {
  AwaitedCode awaited;
  for (std::size_t i = 0; i < shapes_.size(); ++i) {
    if (shapes_[i].tier == Tier::Quick) awaited.artifacts.insert(artifacts_[i]);
  }
  awaited.adopt = [this, &context, linked, folder = std::move(blob_folder_)](const LaterCode::Part& part) {
    const Shape shape = shape_of(part.code);
    std::optional<MappedComponent> component;
    for (std::size_t i = 0; i < linked.size(); ++i) {
      if (artifacts_[i] != part.artifact) continue;
      if (shape.outline != shapes_[i].outline) {
        throw Error(Code::DataLoss, kLoading + std::string(": it is another guest's"));
      }
      if (!component) folder->work_in([&] { component = map(context, part.code, shape); });
      throw_if(bridge::wherry_replace_code(linked[i], component->capi()), Code::InvalidArgument, "link the component");
    }
  };
  return awaited;
}

}  // namespace wherry
