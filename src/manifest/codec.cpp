// CBOR rather than JSON text, because sources need not be UTF-8.
#include <nlohmann/json.hpp>

#include "manifest/request.h"
#include "support/json_depth.h"

template <>
struct nlohmann::adl_serializer<std::optional<std::string>> {
  // NOLINTBEGIN(readability-identifier-naming): the library's names
  static void to_json(json& out, const std::optional<std::string>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<std::string>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<std::string>());
  }
  // NOLINTEND(readability-identifier-naming)
};

namespace twofold {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(AddressSource, symbol, parameter, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ArgumentInfo, name, kind, bytes, source, read,
                                                written, atomic, orderDependent, droppable,
                                                steersStores, scattered)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ExtraParameter, kind, index)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KernelManifest, name, refusal, location, arguments,
                                                extraParameters, requiredGroupSize, prints,
                                                observesGroups, inspectsAlignment, followsPointers,
                                                writesThroughPointers,
                                                orderDependentThroughPointers, messageCells, sites,
                                                siteLines, isUnrepeatable, racesOnData, mayWait,
                                                isBrief)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Target, architecture, generation, extensions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ProgramSource, language, name, text, options,
                                                workingDirectory, includes, testedFiles,
                                                deviceMacros, linked)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Variant, wrapping, instrument, twinInputs, stagger,
                                                bare, plantFault, boundAtomics, sameUnit, injection,
                                                pairing, mostLanes, storesPerHash, hash,
                                                startsEarly, flagStrays, logging)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CompileRequest, source, target, variant, kernel,
                                                ownVariants, asksDriver)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(CompileResult, error, kernels, code, buildOptions,
                                                reproducible, otherFiles, questions, askingSource)

namespace {

constexpr int kFormat = 1;

std::string toCbor(const nlohmann::json& body) {
  std::string bytes;
  nlohmann::json::to_cbor(body, bytes);
  return bytes;
}

std::string encodeBody(nlohmann::json body) {
  body["format"] = kFormat;
  return toCbor(body);
}

template <class Fields>
nlohmann::json withoutDefaults(const Fields& fields) {
  nlohmann::json body = fields;
  const nlohmann::json defaults = Fields();
  for (const auto& [name, value] : defaults.items()) {
    if (body.at(name) == value) body.erase(name);
  }
  return body;
}

nlohmann::json withoutPlace(ProgramSource source) {
  source.workingDirectory.clear();
  source.testedFiles.clear();
  const std::vector<ProgramSource> linked = std::exchange(source.linked, {});
  nlohmann::json body = withoutDefaults(source);
  for (const ProgramSource& other : linked) body["linked"].push_back(withoutPlace(other));
  return body;
}

}  // namespace

std::string encode(const ProgramSource& source) { return encodeBody(source); }
std::string encode(const CompileRequest& request) { return encodeBody(request); }
std::string encode(const CompileResult& result) { return encodeBody(result); }

template <class Message>
std::optional<Message> decode(std::string_view bytes) {
  try {
    const nlohmann::json body = nlohmann::json::from_cbor(bytes);
    if (body.at("format") != kFormat) return std::nullopt;
    return body.get<Message>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

std::string lastingIdentity(CompileRequest request) {
  return toCbor({{"source", withoutPlace(std::move(request.source))},
                 {"target", withoutDefaults(request.target)},
                 {"variant", withoutDefaults(request.variant)},
                 {"kernel", request.kernel}});
}

std::string toManifestText(const CompileResult& result, const Variant& variant) {
  nlohmann::json body = withoutDefaults(result);
  body.erase("code");
  body["variant"] = withoutDefaults(variant);
  return body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::optional<CompileResult> fromManifestText(std::string_view text) try {
  if (nestsTooDeeply(text)) return std::nullopt;
  return nlohmann::json::parse(text).get<CompileResult>();
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

template std::optional<ProgramSource> decode(std::string_view);
template std::optional<CompileRequest> decode(std::string_view);
template std::optional<CompileResult> decode(std::string_view);

}  // namespace twofold
