#include "cli/source_flags.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "backends/source_context.h"
#include "base/text.h"
#include "cache/cache_directory.h"
#include "views/unicode.h"
#include "views/url_table.h"

namespace feedfs {
namespace {

// As with curl, @FILE stands for a header a line.
Status AddHeaders(const std::string& given, std::vector<std::string>& headers) {
  if (!given.starts_with('@')) {
    headers.push_back(given);
    return {};
  }
  const std::string path = ExpandTilde(given.substr(1));
  Result<std::string> bytes =
      path == "-" ? ReadToEnd(STDIN_FILENO, "standard input", kMiB) : ReadFile(path, kMiB);
  const Result<std::string> text = bytes.ok() ? DecodeText(*std::move(bytes), path) : bytes;
  if (!text.ok())
    return {Code::kInvalid,
            fmt::format("cannot read the headers ({}); check --header", text.status().message())};
  for (const std::string_view line : Split(*text, '\n')) {
    if (!Trim(line).empty() && !line.starts_with('#')) headers.emplace_back(Trim(line));
  }
  return {};
}

std::string Starred(std::string word, std::string_view previous) {
  const auto is_value_of = [&](std::string_view flag, std::string_view brief) {
    return previous == flag || previous == brief || word.starts_with(fmt::format("{}=", flag)) ||
           word.starts_with(brief);
  };
  const size_t colon = word.find(':');
  const size_t option = previous == "-o" || word.starts_with("-o")
                            ? std::min(word.find("header="), word.find("proxy="))
                            : std::string::npos;
  if (option != std::string::npos) {
    std::fill(word.begin() + static_cast<ptrdiff_t>(word.find('=', option)) + 1, word.end(), '*');
  } else if (is_value_of("--header", "-H") && colon != std::string::npos) {
    std::fill(word.begin() + static_cast<ptrdiff_t>(colon) + 1, word.end(), '*');
  } else if (is_value_of("--proxy", "-x") && word.find('@') != std::string::npos && colon < word.rfind('@')) {
    std::fill(word.begin() + static_cast<ptrdiff_t>(colon) + 1,
              word.begin() + static_cast<ptrdiff_t>(word.rfind('@')), '*');
  }
  return WithSecretsStarred(std::move(word));
}

}  // namespace

Status PrepareSources(SnapshotArguments& arguments) {
  SourceOptions& options = arguments.source_options;
  for (const std::string& given : std::exchange(options.headers, {}))
    FEEDFS_TRY(AddHeaders(given, options.headers));
  for (const std::string& header : options.headers) {
    // Its value would be taken for a SOURCE, and be repeated in that one's error.
    if (const std::string line = ToLower(Trim(header)); line == "authorization:" || line == "cookie:")
      return {Code::kInvalid,
              fmt::format("the header '{}' has no value; put quotes around the whole of it", line)};
  }
  if (!options.ca_bundle.empty()) options.ca_bundle = ResolvePath(ExpandTilde(options.ca_bundle));
  options.context->read_url_rows = ReadUrlRows;
  if (const Result<CacheDirectory> cache = CacheDirectory::Locate(arguments.cache_dir); cache.ok())
    options.context->spool.SetDirectory(cache->listings());
  return {};
}

SecretWords::SecretWords(std::span<char*> argv) {
  for (char* const word : argv.subspan(std::min<size_t>(1, argv.size()))) {
    starred_.push_back(Starred(word, words_.empty() ? "" : words_.back()));
    words_.emplace_back(word);
    std::ranges::copy(starred_.back(), word);
  }
}

std::string SecretWords::Hide(std::string message) const {
  for (size_t i = 0; i < words_.size(); ++i) {
    if (words_[i] == starred_[i]) continue;
    for (size_t place = 0; (place = message.find(words_[i], place)) != std::string::npos;
         place += words_[i].size())
      message.replace(place, words_[i].size(), starred_[i]);
  }
  return message;
}

}  // namespace feedfs
