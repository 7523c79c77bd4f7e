// How the place that a view reads from is described to people.
#pragma once

#include <string>

#include "catalog/catalog_format.h"

namespace feedfs {

// "s3://bucket/prefix at http://minio:9000".
std::string DescribeOrigin(const Origin& origin);

}  // namespace feedfs
