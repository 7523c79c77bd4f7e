// Chooses among a recipe's samples: --exclude, --dedup, --sample and --select.
//
// Every method puts each label's samples in an order of preference, and the labels then take turns in their
// proportions. So a count, a share and a size are all beginnings of one order. In it, the first sample of
// each class comes ahead of the rest, if there is room for all of those.
#pragma once

#include <optional>
#include <vector>

#include "views/recipe.h"
#include "views/select/embeddings.h"
#include "views/select/sampling.h"

namespace feedfs {

// What the recipe names besides its sources and tables.
struct SelectionInputs {
  std::vector<bool> excluded;  // By file; or empty.
  std::optional<Embeddings> embeddings;
  std::vector<uint32_t> cells;  // As ClassCover takes them.
};

// `rows` are those that count, and `keys` has each file's SampleKey. Returns whether each file is chosen.
Result<std::vector<bool>> Summarise(const FileSet& files, const std::vector<bool>& rows,
                                    const std::vector<Hash128>& keys, const Recipe& recipe,
                                    const SelectionInputs& aids);

}  // namespace feedfs
