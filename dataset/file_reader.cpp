#include "dataset/file_reader.h"

#include <fmt/ranges.h>

#include "catalog/inline_file.h"

namespace feedfs {

void FileReader::Read(const Entry& file, ByteRange range, int32_t thread, ReadCallback done) {
  if (file.is_inline) {
    const Result<std::string> bytes = inline_file::Read(catalog_, file, range);
    const std::string_view part = bytes.ok() ? std::string_view(*bytes) : "";
    return done(bytes.status(), {&part, 1});
  }
  const Result<Location> location = catalog_.Locate(file);
  if (!location.ok()) return done(location.status(), {});
  const ReadAhead::Advice advice = observer_.OnRead(file, range, thread);
  members_.Read(*location, range, advice.around,
                [this, id = file.id, thread, done = std::move(done), caller = std::this_thread::get_id(),
                 began = Clock::now()](const Status& status, std::span<const std::string_view> parts) {
                  // Only a read that has waited for a download is answered by another thread.
                  if (std::this_thread::get_id() != caller)
                    observer_.OnWaited(id, thread, Clock::now() - began);
                  done(status, parts);
                });
  FetchAhead(*location, advice);
}

void FileReader::FetchAhead(const Location& file, const ReadAhead::Advice& advice) {
  if (!advice.stream.ahead.empty())
    fetcher_.Prefetch(file.object, file.Holding(advice.stream.ahead),
                      {Priority::kReadAhead, advice.stream.request_size});
  for (const ByteRange range : advice.columns.ahead)
    fetcher_.Prefetch(file.object, file.Holding(range), {Priority::kReadAhead, kMiB});
  if (advice.columns.tail.empty()) return;
  members_.Read(file, advice.columns.tail, advice.columns.tail,
                [footer = advice.columns.footer](const Status&, std::span<const std::string_view> parts) {
                  footer->Set(fmt::to_string(fmt::join(parts, "")));
                });
}

}  // namespace feedfs
