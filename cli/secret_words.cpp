#include "cli/secret_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/net/url.h"
#include "base/text.h"

namespace feedfs {
namespace {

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
  } else if (is_value_of("--proxy", "-x") && Has(word, '@') && colon < word.rfind('@')) {
    std::fill(word.begin() + static_cast<ptrdiff_t>(colon) + 1,
              word.begin() + static_cast<ptrdiff_t>(word.rfind('@')), '*');
  }
  return WithSecretsStarred(std::move(word));
}

}  // namespace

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
