#include "report/kernel_groups.h"

#include <algorithm>
#include <set>
#include <tuple>

namespace twofold {
namespace {

KernelGroup groupOf(const std::vector<const KernelRecord*>& kernels) {
  KernelGroup group{.heaviest = kernels.front(), .entries = kernels.size()};
  std::set<std::string_view> names;
  for (const KernelRecord* kernel : kernels) {
    names.insert(kernel->name);
    group.launches += kernel->launches;
    if (kernel->seconds) group.seconds = group.seconds.value_or(0) + *kernel->seconds;
    if (std::tie(kernel->seconds, kernel->launches) >
        std::tie(group.heaviest->seconds, group.heaviest->launches)) {
      group.heaviest = kernel;
    }
  }
  group.kernels = names.size();
  return group;
}

}  // namespace

std::vector<KernelGroup> groupKernels(const RunRecord& record) {
  using Key = std::tuple<std::string, std::optional<std::string>, std::string>;
  std::map<Key, std::vector<const KernelRecord*>> members;
  for (const KernelRecord& kernel : record.kernels) {
    const std::string route = kernel.unprotectedReason ? "" : describeRoute(kernel, "");
    members[{kernel.library, kernel.unprotectedReason, route}].push_back(&kernel);
  }
  std::vector<KernelGroup> groups;
  groups.reserve(members.size());
  for (const auto& [key, kernels] : members) groups.push_back(groupOf(kernels));
  std::ranges::sort(groups, [](const KernelGroup& one, const KernelGroup& other) {
    return std::tie(other.seconds, other.launches, one.heaviest) <
           std::tie(one.seconds, one.launches, other.heaviest);
  });
  return groups;
}

std::string describeRoute(const KernelRecord& kernel, const std::string& schemeOfRun) {
  // That route has only one scheme, whose name would read like a fallback.
  if (kernel.route == "unchanged") return kernel.route;
  const std::string route = kernel.route.empty() ? "protected" : kernel.route;
  const bool isUsual = kernel.scheme.empty() || kernel.scheme == schemeOfRun;
  return isUsual ? route : route + " (" + kernel.scheme + ")";
}

}  // namespace twofold
