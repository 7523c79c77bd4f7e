// Lists a store that cannot start a listing at a key of our choosing, by spreading it over its folders.
#pragma once

#include "backends/listing/parallel_list.h"

namespace feedfs {

// As ListInParallel. The store may list in any order.
Status ListByFolder(const PageFetcher& fetch, Duration retry_for, ListSink& sink);

}  // namespace feedfs
