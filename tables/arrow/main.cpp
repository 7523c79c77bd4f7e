// feedfs-arrow reads Parquet and Arrow files for feedfs, as tables/shard.h tells.
#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <arrow/util/config.h>
#include <unistd.h>

#include <iostream>

#include "base/text.h"
#include "base/wire.h"
#include "tables/arrow/formats.h"

namespace feedfs {
namespace {

constexpr int64_t kMostMemory = int64_t{4} << 30;

// Arrow 21 has none of its own.
struct CappedPool : arrow::ProxyMemoryPool {
  using ProxyMemoryPool::ProxyMemoryPool;
  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    if (size > kMostMemory - bytes_allocated()) return arrow::Status::OutOfMemory("");
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }
  arrow::Status Reallocate(int64_t old_size, int64_t size, int64_t alignment, uint8_t** out) override {
    if (size - old_size > kMostMemory - bytes_allocated()) return arrow::Status::OutOfMemory("");
    return ProxyMemoryPool::Reallocate(old_size, size, alignment, out);
  }
};

// Parquet goes by its end, so that the footer's request is the first.
arrow::Result<Shard> Describe(const Request& request) {
  constexpr int64_t kTail = 64 << 10;
  const auto size = static_cast<int64_t>(request.size);
  const auto file = std::make_shared<RemoteFile>(size);
  CappedPool pool(arrow::system_memory_pool());
  ARROW_ASSIGN_OR_RAISE(const auto tail, file->ReadAt(std::max<int64_t>(0, size - kTail), kTail));
  const std::string_view end(*tail);
  if (end.ends_with("PAR1")) return DescribeParquet(file, request, pool);
  if (end.ends_with("ARROW1")) return DescribeArrow(file, request, pool, true);
  if (end.ends_with("PARE")) return arrow::Status::NotImplemented("encryption");
  if (end.empty()) return arrow::Status::Invalid("at offset 0 (it is empty)");
  if (IsLfsPointer(end)) return arrow::Status::Invalid("at offset 0 (it is ", kLfsPointer, ")");
  ARROW_ASSIGN_OR_RAISE(const auto head, file->ReadAt(0, 8));
  const std::string_view start(*head);
  ARROW_RETURN_NOT_OK(file->Seek(0));
  if (start.starts_with("\xff\xff\xff\xff")) return DescribeArrow(file, request, pool, false);
  if (start.starts_with("PAR1") || start.starts_with("ARROW1"))
    return arrow::Status::Invalid("at offset ", size, " (it is cut short, with no footer)");
  return arrow::Status::Invalid("at offset 0 (it is neither Parquet nor Arrow)");
}

std::string Explain(const arrow::Status& failure) {
  if (failure.IsNotImplemented()) return "it has " + failure.message() + ", which feedfs cannot read";
  return (failure.IsCapacityError() ? "" : "it is damaged ") + failure.message();
}

void Serve() {
  while (const std::optional<std::string> message = wire::Receive(STDIN_FILENO)) {
    Decoder in(*message);
    Request request{in.Varint()};
    for (uint64_t left = in.Varint(); left > 0 && in.ok(); --left) request.bulky.emplace_back(in.String());
    const arrow::Result<Shard> shard = Describe(request);
    wire::Send(STDIN_FILENO, {shard.ok() ? &wire::kDone : &wire::kFailed, 1},
               shard.ok() ? shard->Encode() : Explain(shard.status()));
  }
}

}  // namespace

arrow::Status At(const std::string& place, const std::function<arrow::Status()>& read) {
  arrow::Status status;
  try {
    status = read();
  } catch (const std::exception& error) {
    status = arrow::Status::Invalid(error.what());
  }
  if (status.ok() || status.IsCapacityError() || status.IsNotImplemented()) return status;
  if (status.IsOutOfMemory())
    return arrow::Status::CapacityError("it needs more than the limit of 4 GiB ", place);
  return arrow::Status::Invalid(place, " (", status.message().substr(0, status.message().find('\n')), ")");
}

}  // namespace feedfs

// NOLINTNEXTLINE(bugprone-exception-escape): only running out of memory would.
int main(int argc, char** argv) {
  const std::string command = argc == 2 ? argv[1] : "";
  if (command == feedfs::wire::kDescribe) {
    feedfs::Serve();
  } else if (command == "--version") {
    std::cout << "feedfs-arrow " FEEDFS_VERSION ", Apache Arrow " ARROW_VERSION_STRING "\n";
  } else {
    std::cerr
        << "feedfs runs this program to read Parquet and Arrow files, for --rows, --labels and @FILE.\n";
    return command == "--help" ? 0 : 2;
  }
  return 0;
}
