// A folder or a file of a repository on the Hugging Face Hub, at one commit.
#pragma once

#include "backends/hub/hub_location.h"
#include "backends/source.h"

namespace feedfs {

Result<std::unique_ptr<Source>> NewHubSource(const HubLocation& location, const SourceOptions& options);

}  // namespace feedfs
