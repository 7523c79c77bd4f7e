#include "tables/shard_reader.h"

#include "base/wire.h"

namespace feedfs {
namespace {

// Returns the helper's last word.
Result<std::string> ServeBytes(HelperProcess& helper, ShardBytes& bytes, uint64_t size) {
  while (true) {
    FEEDFS_ASSIGN(std::string message, helper.Receive("the file may be damaged, or memory short"));
    const char kind = message.front();
    if (kind == wire::kDone || kind == wire::kFailed) return message;
    for (Decoder in(std::string_view(message).substr(1)); !in.rest().empty();) {
      const ByteRange range = ByteRange{in.Varint(), in.Varint()}.Intersect({0, size});
      if (kind == wire::kExpect) {
        bytes.Expect(range);
        continue;
      }
      FEEDFS_ASSIGN(const std::string_view read, bytes.Read(range, kind == wire::kReadOn));
      helper.Send(read);
    }
  }
}

// So that their numbers get the name NAME_id, even if the file has such a column.
void PutClassesFirst(std::vector<Shard::Column>& columns) {
  auto end = columns.begin();
  for (auto column = columns.begin(); columns.end() - column >= 2; ++column) {
    if (column->kind != Shard::Column::Kind::kClass) continue;
    end = std::rotate(end, column, column + 2);
    ++column;
  }
}

class BytesInMemory : public ShardBytes {
 public:
  explicit BytesInMemory(std::string_view bytes) : bytes_(bytes) {}
  Result<std::string_view> Read(ByteRange range, bool) override {
    return bytes_.substr(range.begin, range.size());
  }

 private:
  const std::string_view bytes_;
};

}  // namespace

Result<Shard> ShardReader::Describe(ShardBytes& bytes, uint64_t size, std::span<const std::string> bulky) {
  std::unique_ptr<HelperProcess> helper;
  if (const Lock lock(mutex_); !idle_.empty()) {
    helper = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!helper) {
    helper = std::make_unique<HelperProcess>();
    FEEDFS_TRY(helper->Spawn("feedfs-arrow", "FEEDFS_ARROW", {wire::kDescribe}));
  }
  Encoder request;
  request.Varint(size).Varint(bulky.size());
  for (const std::string& name : bulky) request.String(name);
  helper->Send(request.bytes());
  FEEDFS_ASSIGN(const std::string answer, ServeBytes(*helper, bytes, size));
  if (answer.front() == wire::kFailed) return BadArchiveError(answer.substr(1));
  std::optional<Shard> shard = Shard::Decode(std::string_view(answer).substr(1));
  if (!shard) return BadArchiveError("it is damaged (its columns differ in their numbers of values)");
  PutClassesFirst(shard->columns);
  const Lock lock(mutex_);
  idle_.push_back(std::move(helper));
  return *std::move(shard);
}

bool IsShard(std::string_view bytes) {
  using namespace std::string_view_literals;
  // A CSV file may have a column PAR1.
  const bool is_parquet =
      bytes.starts_with("PAR1\x15") || (bytes.starts_with("PAR1") && bytes.ends_with("\0PAR1"sv));
  return is_parquet || bytes.starts_with("ARROW1\0\0"sv) || bytes.starts_with("\xff\xff\xff\xff");
}

Result<Table> TableOfShard(std::string_view bytes) {
  BytesInMemory file(bytes);
  ShardReader reader;
  Result<Shard> shard = reader.Describe(file, bytes.size(), {});
  if (shard.ok() && !shard->bulky.empty()) shard = reader.Describe(file, bytes.size(), shard->bulky);
  if (shard.status().code() == Code::kBadArchive)
    return InvalidError(shard.status().message() + "; save it again");
  FEEDFS_TRY(shard.status());
  Table table;
  for (Shard::Column& column : shard->columns)
    table.columns.push_back({std::move(column.name), std::move(column.values),
                             column.kind == Shard::Column::Kind::kClass,
                             column.kind != Shard::Column::Kind::kJson});
  for (Shard::Medium& medium : shard->media) {
    if (medium.repetition == 0 && medium.stored_paths.size() > 0)
      table.columns.push_back({medium.name + "_path", std::move(medium.stored_paths), false, true});
  }
  if (table.rows() == 0) return InvalidError("it has no rows, or only binary columns; check what wrote it");
  FEEDFS_TRY(table.CheckLimits());
  return table;
}

}  // namespace feedfs
