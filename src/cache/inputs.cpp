#include "cache/inputs.h"

#include <sys/auxv.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include <algorithm>

#include "oci/image.h"
#include "rpc/messages.h"
#include "sys/files.h"
#include "sys/sha256.h"

namespace wherry {
namespace {

HashedInput from_layer(const Layer& layer) {
  const std::string& digest = layer.descriptor.digest;
  const bool is_sha256 = digest.starts_with("sha256:");
  return {display_name(layer.descriptor), layer.blob, is_sha256 ? digest.substr(7) : sha256(layer.blob), is_sha256,
          layer.descriptor.media_type};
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

}  // namespace

std::vector<HashedInput> inputs_of(const Source& source) {
  if (const auto* file = std::get_if<File>(&source)) return {{file->path, file->blob, sha256(file->blob)}};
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

std::vector<CompileUnit> units_of(const Engine& engine, const Source& source) {
  const auto* image = std::get_if<Oci>(&source);
  const std::vector<Artifact> artifacts = image != nullptr ? engine.artifacts(*image) : std::vector<Artifact>();
  if (artifacts.empty()) return {{kWholeSource, inputs_of(source)}};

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

Blob sealed(const Blob& blob) {
  if (is_sealed(blob.fd())) return blob;
  Blob copy = copy_to_memory(blob, "wasm");
  // The file was Wasm when it was chosen, but one on a volume can be overwritten at any time.
  if (as_chars(copy.bytes()).starts_with("\177ELF")) fail(Code::InvalidArgument, "the module became native code");
  return copy;
}

std::vector<HashedInput> sealed_copies(const std::vector<HashedInput>& inputs) {
  std::vector<HashedInput> copies;
  for (const auto& input : inputs) {
    // An engine's own layer may be a model of gigabytes. It is read-only already, and containerd never changes one.
    const Blob copy = is_engines_own(input.media_type) ? input.blob : sealed(input.blob);
    copies.push_back({input.name, copy, sha256(copy), false, input.media_type});
    if (input.is_layer && copies.back().sha256 != input.sha256) {
      fail(Code::DataLoss, "containerd's copy of the layer {} is damaged; remove the image and pull it again",
           quote(input.name));
    }
  }
  return copies;
}

std::string entry_name(const Engine& engine, const Options& options, const std::vector<HashedInput>& inputs) {
  const EngineInfo info = engine.info();
  std::uint32_t disabled = 0;
  for (const Proposal proposal : options.disabled_proposals) disabled |= 1U << static_cast<unsigned>(proposal);
  Sha256 key;
  key.update(text("{} {} {} {} {}", WHERRY_VERSION, quote(info.version), quote(engine.compiler_settings(options)),
                  disabled, cpu_features()));
  for (const auto& input : inputs) {
    key.update(" " + input.sha256);
    // Wasm is Wasm, in a file or in a layer of any type. Other bytes mean what their type says.
    if (is_engines_own(input.media_type)) key.update(quote(input.media_type));
  }
  return text("{}-{}", info.name, key.finish());
}

pb::CompileRequest pass_inputs(RoleLaunch& launch, const Settings& settings, const std::vector<HashedInput>& inputs) {
  pb::CompileRequest request;
  request.set_options(settings.toml);
  from_map(settings.annotations, *request.mutable_annotations());
  for (const auto& input : inputs) {
    auto& passed = *request.add_inputs();
    passed.set_name(input.name);
    passed.set_sha256(input.sha256);
    passed.set_media_type(input.media_type);
    *passed.mutable_blob() = launch.pass(input.blob);
  }
  return request;
}

std::vector<HashedInput> take_inputs(const pb::CompileRequest& request) {
  std::vector<HashedInput> inputs;
  for (const auto& input : request.inputs()) {
    inputs.push_back({input.name(), take_blob(input.blob()), input.sha256(), false, input.media_type()});
  }
  return inputs;
}

}  // namespace wherry
