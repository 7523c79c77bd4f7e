#include "backends/listing/folder_list.h"

#include "backends/listing/crawl.h"
#include "base/await.h"

namespace feedfs {
namespace {

Status ListFolder(const PageFetcher& fetcher, Crawl& crawl, const std::string& folder) {
  const auto fetch = [&](const std::string& token, bool only_children) {
    return crawl.Retry<Page>([&] {
      return Await<Result<Page>>([&](auto done) {
        fetcher({"", token, folder, only_children}, std::move(done));
      });
    });
  };
  FEEDFS_ASSIGN(Page page, fetch("", false));
  if (!page.next_token.empty()) {
    // Only a folder that is large, but has no more than a page of children, gains by a request for each.
    FEEDFS_ASSIGN(const Page children, fetch("", true));
    const auto is_below = [&](const std::string& child) {
      return child.size() > folder.size() && child.starts_with(folder);
    };
    if (children.next_token.empty() && std::ranges::all_of(children.folders, is_below)) {
      for (const std::string& child : children.folders)
        crawl.Add([&fetcher, &crawl, child] { return ListFolder(fetcher, crawl, child); });
      return crawl.Emit(children.objects);
    }
  }
  for (PagingCheck paging;;) {
    FEEDFS_TRY(paging.Add(page));
    if (!page.folders.empty()) return IoError("the store lists folders where objects were asked for");
    FEEDFS_TRY(crawl.Emit(page.objects));
    const std::string token = page.next_token;
    if (token.empty()) return {};
    FEEDFS_ASSIGN(page, fetch(token, false));
  }
}

}  // namespace

Status ListByFolder(const PageFetcher& fetch, Duration retry_for, ListSink& sink) {
  constexpr size_t kThreads = 48;
  Crawl crawl(sink, retry_for, kThreads);
  return crawl.Run([&] { return ListFolder(fetch, crawl, ""); });
}

}  // namespace feedfs
