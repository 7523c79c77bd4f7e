// Arrow reads a batch without copying it, so a value's address tells where in the file it lies.
#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/ipc/reader.h>
#include <arrow/util/byte_size.h>

#include "tables/arrow/formats.h"

namespace feedfs {
namespace {

uint64_t CountValues(const arrow::ArrayData& data) {
  uint64_t values = data.child_data.empty() ? data.length : 0;
  for (const auto& child : data.child_data) values += CountValues(*child);
  return values;
}

void WeighFields(const arrow::RecordBatch& batch, const Schema& schema, ShardBuilder& builder) {
  for (const Node& field : schema.fields) {
    const arrow::ArrayData& data = *batch.GetColumnByName(field.name)->data();
    const bool has_media = std::ranges::any_of(
        schema.media, [&](const MediumLeaf& medium) { return medium.route.front() == field.name; });
    if (!has_media && !data.dictionary)
      builder.Weigh(field, CountValues(data), arrow::util::TotalBufferSize(data), batch.num_rows());
  }
}

arrow::Status PlaceSlots(const arrow::RecordBatch& batch, const Schema& schema, const RemoteFile& file,
                         Shard& shard) {
  bool are_found = true;
  for (size_t i = 0; i < schema.media.size(); ++i) {
    ForEachSlot(batch, schema.media[i].route, [&](bool begins_row, std::optional<std::string_view> cell) {
      const std::string_view bytes = cell.value_or("");
      const std::optional<uint64_t> offset = bytes.empty() ? 0 : file.OffsetOf(bytes);
      are_found &= offset.has_value();
      shard.media[i].slots.push_back({begins_row,
                                      cell.has_value(),
                                      {offset.value_or(0), offset.value_or(0) + bytes.size()},
                                      std::string(bytes.substr(0, Shard::kHeadSize))});
    });
  }
  return are_found ? arrow::Status()
                   : arrow::Status::NotImplemented(
                         "compressed media (as from Feather without compression='uncompressed')");
}

// A stream that is cut between two batches looks whole to Arrow.
arrow::Status CheckEnd(RemoteFile& file, int64_t last_batch_end) {
  ARROW_ASSIGN_OR_RAISE(const int64_t end, file.Tell());
  if (end < *file.GetSize()) return arrow::Status::Invalid("data follows its end");
  return end > last_batch_end ? arrow::Status() : arrow::Status::Invalid("it is cut short, with no end mark");
}

}  // namespace

arrow::Result<Shard> DescribeArrow(const std::shared_ptr<RemoteFile>& file, const Request& request,
                                   arrow::MemoryPool& pool, bool has_footer) {
  const arrow::ipc::IpcReadOptions how{.memory_pool = &pool, .use_threads = false};
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> indexed;
  std::shared_ptr<arrow::RecordBatchReader> stream;
  ARROW_RETURN_NOT_OK(At("in its schema", [&] {
    return has_footer ? arrow::ipc::RecordBatchFileReader::Open(file, how).Value(&indexed)
                      : arrow::ipc::RecordBatchStreamReader::Open(file, how).Value(&stream);
  }));
  file->ExpectAll();
  ARROW_ASSIGN_OR_RAISE(const Schema schema, Schema::Of(has_footer ? *indexed->schema() : *stream->schema(),
                                                        [](int) { return true; }));
  ShardBuilder builder(schema, request);
  bool ended = false;
  for (int number = 0; !ended && (!has_footer || number < indexed->num_record_batches()); ++number) {
    const int64_t offset = *file->Tell();
    ARROW_RETURN_NOT_OK(At("in batch " + std::to_string(number), [&] {
      ARROW_ASSIGN_OR_RAISE(const auto batch, has_footer ? indexed->ReadRecordBatch(number) : stream->Next());
      ended = batch == nullptr;
      if (ended) return CheckEnd(*file, offset);
      ARROW_RETURN_NOT_OK(batch->ValidateFull());
      if (batch->num_rows() == 0) return arrow::Status();
      if (builder.shard().rows == 0) WeighFields(*batch, schema, builder);
      ARROW_RETURN_NOT_OK(builder.Add(*batch));
      return PlaceSlots(*batch, schema, *file, builder.shard());
    }));
  }
  return std::move(builder.shard());
}

}  // namespace feedfs
