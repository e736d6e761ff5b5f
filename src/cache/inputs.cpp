#include "cache/inputs.h"

#include <sys/auxv.h>
#include <sys/sendfile.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include <algorithm>

#include "guest/app.h"
#include "oci/image.h"
#include "rpc/messages.h"
#include "sys/files.h"
#include "sys/sha256.h"

namespace wherry {
namespace {

HashedInput from_layer(const Layer& layer) {
  const std::string& digest = layer.descriptor.digest;
  const bool is_sha256 = digest.starts_with("sha256:");
  return {layer.name(), layer.blob, is_sha256 ? digest.substr(7) : sha256(layer.blob),
          digest.empty() ? Origin::Changeable : Origin::Layer, layer.descriptor.media_type};
}

// What the file holds now, whatever size it had when it was opened.
Blob snapshot_of(const Blob& file) {
  const off_t end = std::min<off_t>(stat_of(file.fd()).st_size, kMaxWasmSize);
  Fd copy = memory_file("wasm");
  off_t size = 0;
  while (size < end &&
         check(TEMP_FAILURE_RETRY(::sendfile(copy.get(), file.fd(), &size, end - size)), "copy a file") > 0) {
  }
  seal(copy.get());
  return {copy.release(), static_cast<std::size_t>(size)};
}

bool is_engines_own(const std::string& media_type) { return !media_type.empty() && !is_wasm_layer(media_type); }

// From what the C library found at start-up: asking the CPU again is slow in a virtual machine.
std::string cpu_features() {
  std::string features = text("{:x} {:x}", ::getauxval(AT_HWCAP), ::getauxval(AT_HWCAP2));
#ifdef __x86_64__
  for (const unsigned leaf : {CPUID_INDEX_1, CPUID_INDEX_7, CPUID_INDEX_80000001, CPUID_INDEX_7_ECX_1}) {
    for (const unsigned word : __x86_get_cpuid_feature_leaf(leaf)->active_array) features += text(" {:x}", word);
  }
#endif
  return features;
}

// The Wasm to run, then for a component the image's other components, then the layers of the engine's own types.
std::vector<HashedInput> inputs_of(const Source& source, const std::optional<std::string>& fixed_sha256) {
  if (const auto* file = std::get_if<File>(&source)) {
    if (fixed_sha256) return {{file->path, file->blob, *fixed_sha256, Origin::Fixed}};
    return {{file->path, file->blob, sha256(file->blob)}};
  }
  const Oci& oci = std::get<Oci>(source);
  const auto is_component = [&](std::size_t i) {
    return is_wasm_layer(oci.layers[i].descriptor.media_type) && format_of(oci.layers[i].blob) == Format::Component;
  };
  std::vector inputs{from_layer(oci.layers.at(oci.entry))};
  for (std::size_t i = 0; i < oci.layers.size(); ++i) {
    if (i != oci.entry && is_component(oci.entry) && is_component(i)) inputs.push_back(from_layer(oci.layers[i]));
  }
  for (const Layer& layer : oci.layers) {
    if (is_engines_own(layer.descriptor.media_type)) inputs.push_back(from_layer(layer));
  }
  return inputs;
}

}  // namespace

std::vector<CompileUnit> units_of(const Engine& engine, const Source& source,
                                  const std::optional<std::string>& fixed_sha256) {
  const auto* image = std::get_if<Oci>(&source);
  const std::vector<Artifact> artifacts = image != nullptr ? engine.artifacts(*image) : std::vector<Artifact>();
  if (artifacts.empty() && !is_app(source, engine.info())) return {{kWholeSource, inputs_of(source, fixed_sha256)}};

  std::vector<CompileUnit> units;
  for (const Artifact& artifact : artifacts) {
    const auto refuse = [&](const char* fault) {
      fail(Code::Internal, "the engine's artifact {} {}", quote(artifact.name), fault);
    };
    if (artifact.name == kWholeSource) refuse("has no name");
    if (std::ranges::count(units, artifact.name, &CompileUnit::name) > 0) refuse("is listed twice");
    if (artifact.layers.empty()) refuse("has no layers");
    CompileUnit& unit = units.emplace_back(CompileUnit{artifact.name, {}});
    for (const std::size_t layer : artifact.layers) {
      if (layer >= image->layers.size()) refuse("names a layer that the image lacks");
      unit.inputs.push_back(from_layer(image->layers[layer]));
    }
  }
  return units;
}

std::vector<CompileUnit> units_for(const Engine& engine, const RuntimeContext& guest,
                                   const std::optional<std::string>& fixed_sha256) {
  const std::vector<std::string> unused = engine.unused_artifacts(guest);
  std::vector<CompileUnit> units = units_of(engine, guest.entrypoint().source, fixed_sha256);
  std::erase_if(units, [&](const CompileUnit& unit) { return std::ranges::count(unused, unit.name) > 0; });
  return units;
}

std::uint64_t size_of(const std::vector<HashedInput>& inputs) {
  std::uint64_t size = 0;
  for (const auto& input : inputs) size += input.blob.size();
  return size;
}

void take_snapshots(std::vector<HashedInput>& inputs) {
  for (auto& input : inputs) {
    if (input.origin == Origin::Layer || is_sealed(input.blob.fd())) continue;
    input.blob = snapshot_of(input.blob);
    refuse_native_code(input.blob);
    input.sha256 = sha256(input.blob);
  }
}

Blob room_for(const Blob& blob) { return {memory_file("wasm").release(), blob.size()}; }

Blob sealed(const Blob& blob, const Blob& copy) {
  if (is_sealed(blob.fd())) return blob;
  copy_bytes(blob.fd(), copy.fd(), blob.size());
  seal(copy.fd());
  return copy;
}

void refuse_native_code(const Blob& copy) {
  if (read_at(copy.fd(), 0, 4) == "\177ELF") fail(Code::InvalidArgument, "the module became native code");
}

std::string entry_name(const Engine& engine, const CompileOrder& order) {
  const Options& options = order.settings.options;
  const EngineInfo info = engine.info();
  std::uint32_t disabled = 0;
  for (const Proposal proposal : options.disabled_proposals) disabled |= 1U << static_cast<unsigned>(proposal);
  Sha256 key;
  key.update(text("{} {} {} {} {}", WHERRY_VERSION, quote(info.version), quote(engine.compiler_settings(options)),
                  disabled, cpu_features()));
  for (const auto& input : order.inputs) {
    key.update(" " + input.sha256);
    // Wasm is Wasm, in a file or in a layer of any type. Other bytes mean what their type says.
    if (is_engines_own(input.media_type)) key.update(quote(input.media_type));
  }
  const std::string name = text("{}-{}", info.name, key.finish());
  return order.tier == Tier::Quick ? quick_name(name) : name;
}

std::string quick_name(const std::string& optimised_name) { return optimised_name + "-quick"; }

pb::CompileRequest pass_order(RoleLaunch& launch, const CompileOrder& order) {
  pb::CompileRequest request;
  request.set_options(order.settings.toml);
  from_map(order.settings.annotations, *request.mutable_annotations());
  request.set_is_quick(order.tier == Tier::Quick);
  for (const auto& input : order.inputs) {
    auto& passed = *request.add_inputs();
    passed.set_name(input.name);
    passed.set_sha256(input.sha256);
    passed.set_origin(static_cast<std::uint32_t>(input.origin));
    passed.set_media_type(input.media_type);
    *passed.mutable_blob() = launch.pass(input.blob);
  }
  return request;
}

CompileOrder take_order(const Engine& engine, const pb::CompileRequest& request) {
  CompileOrder order{{engine.info(), request.options(), to_map(request.annotations())},
                     {},
                     request.is_quick() ? Tier::Quick : Tier::Optimised};
  for (const auto& input : request.inputs()) {
    order.inputs.push_back({input.name(), take_blob(input.blob()), input.sha256(), static_cast<Origin>(input.origin()),
                            input.media_type()});
  }
  return order;
}

}  // namespace wherry
