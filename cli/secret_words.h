// The words of a command line, which may hold secrets: headers, logins and the queries of URLs.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace feedfs {

class SecretWords {
 public:
  // Overwrites the secrets in `argv`, which every user of the machine can see, with stars.
  explicit SecretWords(std::span<char*> argv);

  // As they were typed, without the program's name.
  const std::vector<std::string>& words() const { return words_; }
  std::string Hide(std::string message) const;

 private:
  std::vector<std::string> words_;
  std::vector<std::string> starred_;
};

}  // namespace feedfs
