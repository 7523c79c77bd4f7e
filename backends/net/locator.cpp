#include "backends/net/locator.h"

namespace feedfs {

bool Locator::Knows(const std::string& key) {
  const Lock lock(mutex_);
  return places_.contains(key);
}

void Locator::Locate(const std::string& key, Request ask, std::function<Status(const HttpHead&)> check,
                     Located done) {
  constexpr size_t kMaxPlaces = 50'000;
  Lock lock(mutex_);
  if (places_.size() >= kMaxPlaces && !places_.contains(key))
    std::erase_if(places_, [](const auto& place) { return place.second.waiting.empty(); });
  Place& place = places_[key];
  if (const std::string url = place.url; !url.empty()) {
    lock.unlock();
    return done(url);
  }
  place.waiting.push_back(std::move(done));
  if (place.waiting.size() > 1) return;
  lock.unlock();
  // With a Range, the URL would be signed for that range alone.
  ask.http.method = "HEAD";
  ask.redirects = Request::Redirects::kWithinOrigin;
  const auto locate = [check = std::move(check)](const Result<Reply>& reply) -> Result<std::string> {
    FEEDFS_TRY(reply.status());
    const HttpHead& head = reply->head;
    if (check) FEEDFS_TRY(check(head));
    if (head.status / 100 == 2) return head.url;
    // The transport has checked both.
    return Url::Parse(head.url).value().Follow(head.Find("location").value()).value().ToString();
  };
  transport_.Send(std::move(ask), CollectReply([this, key, locate](const Result<Reply>& reply) {
                    Finish(key, locate(reply));
                  }));
}

void Locator::Finish(const std::string& key, const Result<std::string>& url) {
  Lock lock(mutex_);
  const std::vector<Located> waiting = std::exchange(places_[key].waiting, {});
  if (url.ok()) {
    places_[key].url = *url;
  } else {
    places_.erase(key);
  }
  lock.unlock();
  for (const Located& done : waiting) done(url);
}

Request Locator::ToCdn(const std::string& key, HttpRequest http) {
  const auto explain = [this, key, url = http.url](const HttpHead& head, const std::string&) {
    FEEDFS_TRY(PassingFault(head));
    // Only the server can say that a file is gone.
    Forget(key, url);
    return UnavailableError(CauseOf(head) + " from the CDN");
  };
  return {.http = std::move(http), .redirects = Request::Redirects::kFollow, .explain = explain};
}

void Locator::Forget(const std::string& key, const std::string& url) {
  const Lock lock(mutex_);
  if (const auto place = places_.find(key); place != places_.end() && place->second.url == url)
    places_.erase(place);
}

}  // namespace feedfs
