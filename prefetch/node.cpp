#include "prefetch/node.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace feedfs {
namespace {

constexpr uint64_t kMostNodes = 1 << 20;

struct NodeVariables {
  const char* index;
  const char* count;
  const char* ranks_a_node = "";  // If the two count ranks.
};

// The innermost launcher comes first, since torchrun often runs under Slurm.
constexpr std::array<NodeVariables, 7> kNodeVariables = {{
    {"GROUP_RANK", "GROUP_WORLD_SIZE"},
    {"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    {"PET_NODE_RANK", "PET_NNODES"},
    {"NODE_RANK", "NNODES"},
    {"SLURM_NODEID", "SLURM_STEP_NUM_NODES"},
    {"SLURM_NODEID", "SLURM_NNODES"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
}};

}  // namespace

Result<ClusterNode> ClusterNode::Parse(std::string_view text) {
  const auto [index, count] = SplitAt(text, '/');
  const ClusterNode node{ParseUnsigned(Trim(index)).value_or(kMostNodes),
                         ParseUnsigned(Trim(count)).value_or(0)};
  if (node.index < node.count && node.count <= kMostNodes) return node;
  return InvalidError("write this machine's number, from 0, and how many there are, as in 0/4 to 3/4");
}

ClusterNode ClusterNode::FromEnvironment() {
  for (const NodeVariables& names : kNodeVariables) {
    const Result<ClusterNode> found = Parse(GetEnv(names.index) + "/" + GetEnv(names.count));
    const uint64_t each =
        std::clamp<uint64_t>(ParseUnsigned(GetEnv(names.ranks_a_node)).value_or(1), 1, kMostNodes);
    if (found.ok()) return {found->index / each, (found->count + each - 1) / each};
  }
  return {};
}

}  // namespace feedfs
