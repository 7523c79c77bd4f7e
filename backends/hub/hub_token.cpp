#include "backends/hub/hub_token.h"

#include <filesystem>

#include "backends/net/credentials.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"

namespace feedfs {
namespace {

// The Hub may have refused it by mistake. Even what is public has a lower quota without it.
constexpr Duration kSetAsideIfNeeded = 5s;
constexpr Duration kSetAsideOtherwise = 1min;
constexpr Duration kBetweenRenewals = 1min;

Result<std::string> ReadToken(const std::string& file) {
  Result<std::string> token = ReadSecretFile(file);
  if (token.status().code() == Code::kNotFound) return std::string();
  return token.ok() ? token : InvalidError("cannot read the Hub's token: " + token.status().message());
}

}  // namespace

Result<std::shared_ptr<HubToken>> HubToken::Find(bool is_wanted) {
  const auto found = std::make_shared<HubToken>();
  const std::string opt_out = ToLower(FirstOf({GetEnv("HF_HUB_DISABLE_IMPLICIT_TOKEN")}));
  if (!is_wanted || opt_out == "1" || opt_out == "true" || opt_out == "yes" || opt_out == "on") return found;
  found->origin_ = FirstOf({GetEnv("HF_TOKEN")}).empty() ? "HUGGING_FACE_HUB_TOKEN" : "HF_TOKEN";
  std::string token = FirstOf({GetEnv(found->origin_.c_str())});
  if (token.empty()) {
    const std::string home =
        FirstOf({GetEnv("HF_HOME"), FirstOf({GetEnv("XDG_CACHE_HOME"), "~/.cache"}) + "/huggingface"});
    found->origin_ = found->file_ =
        std::filesystem::absolute(ExpandTilde(FirstOf({GetEnv("HF_TOKEN_PATH"), home + "/token"})));
    FEEDFS_ASSIGN(token, ReadToken(found->file_));
  }
  if (!IsHeaderWord(token))
    return InvalidError("the token in " + found->origin_ + " holds a space or a line break; copy it again");
  const Lock lock(found->mutex_);
  found->token_ = std::move(token);
  return found;
}

std::string HubToken::Get() {
  const Lock lock(mutex_);
  const Duration set_aside_for = is_needed_ ? kSetAsideIfNeeded : kSetAsideOtherwise;
  return refusal_.empty() || Clock::now() > refused_at_ + set_aside_for ? token_ : "";
}

bool HubToken::NoteRefusal(const std::string& sent, const std::string& cause) {
  const Lock lock(mutex_);
  const bool is_first = refusal_.empty();
  if (!sent.empty() && sent == token_) {
    refusal_ = cause;
    refused_at_ = Clock::now();
  }
  Reread();
  if (refusal_.empty()) return token_ != sent;
  is_needed_ |= sent.empty();
  StartRenewal();
  return is_first || !is_needed_ || is_renewing_;
}

void HubToken::Reread() {
  const Result<std::string> token = file_.empty() ? token_ : ReadToken(file_);
  if (!token.ok() || token->empty() || *token == token_ || !IsHeaderWord(*token)) return;
  token_ = *token;
  refusal_.clear();
}

void HubToken::StartRenewal() {
  if (file_.empty() || is_renewing_ || (renewed_at_ && Clock::now() < *renewed_at_ + kBetweenRenewals))
    return;
  const Result<std::string> stored = ReadSecretFile(std::string(FolderOf(file_)) + "stored_tokens");
  if (!stored.ok() || !Has(*stored, "refresh_token")) return;
  is_renewing_ = true;
  renewer_.Post([this] {
    // It renews a token that is about to expire, in the file too.
    (void)RunForOutput({"env", "HF_TOKEN_PATH=" + file_, "hf", "auth", "token"}, "", 1min, stop_.get_token());
    const Lock lock(mutex_);
    Reread();
    is_renewing_ = false;
    renewed_at_ = Clock::now();
  });
}

bool HubToken::exists() const {
  const Lock lock(mutex_);
  return !token_.empty();
}

std::string HubToken::refusal() const {
  const Lock lock(mutex_);
  return refusal_;
}

}  // namespace feedfs
