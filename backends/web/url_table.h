// The file of an @FILE source: a URL a line, or a table with a url column.
#pragma once

#include <string>
#include <vector>

#include "backends/web/url_list.h"

namespace feedfs {

// Errors repeat no URL, since its query may be a secret.
Result<std::vector<UrlRow>> ParseUrlRows(std::string_view bytes, const std::string& name,
                                         const std::string& encoding = "");
Result<std::vector<UrlRow>> ReadUrlRows(const std::string& path, const std::string& encoding);

}  // namespace feedfs
