#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include "tables/arrow/formats.h"

namespace feedfs {
namespace {

// Small columns are asked for this far ahead, since each row group's would otherwise take a round trip.
constexpr uint64_t kBytesAhead = 4 << 20;
constexpr int64_t kRowsAtOnce = 4096;

// Some writers give 0 for no dictionary, or for no data page.
ByteRange RangeOf(const parquet::ColumnChunkMetaData& chunk) {
  auto begin = static_cast<uint64_t>(chunk.data_page_offset());
  const auto dictionary =
      static_cast<uint64_t>(chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : 0);
  if (dictionary > 0 && (dictionary < begin || begin == 0)) begin = dictionary;
  return {begin, begin + chunk.total_compressed_size()};
}

void WeighFields(const parquet::FileMetaData& footer, const Schema& schema, ShardBuilder& builder) {
  for (const Node& field : schema.fields) {
    uint64_t values = 0;
    uint64_t bytes = 0;
    for (int group = 0; group < footer.num_row_groups(); ++group) {
      for (const int leaf : field.value_leaves) {
        const auto chunk = footer.RowGroup(group)->ColumnChunk(leaf);
        values += chunk->num_values();
        bytes += chunk->total_uncompressed_size();
      }
    }
    builder.Weigh(field, values, bytes, footer.num_rows());
  }
}

arrow::Status PlaceChunks(const parquet::FileMetaData& footer, const Schema& schema, uint64_t size,
                          Shard& shard) {
  for (int number = 0; number < footer.num_row_groups(); ++number) {
    const auto given = footer.RowGroup(number);
    Shard::Group& group = shard.groups.emplace_back(Shard::Group{static_cast<uint64_t>(given->num_rows())});
    if (given->num_rows() < 0 || given->num_rows() > footer.num_rows())
      return arrow::Status::Invalid("row group ", number, " has more rows than the file");
    for (size_t i = 0; i < schema.media.size(); ++i) {
      const auto chunk = given->ColumnChunk(schema.media[i].leaf);
      if (!chunk->file_path().empty())
        return arrow::Status::NotImplemented("columns that lie in other files");
      const ByteRange range = RangeOf(*chunk);
      if (range.begin > range.end || range.end > size || chunk->num_values() < given->num_rows())
        return arrow::Status::Invalid("the sizes of '", schema.media[i].name, "' in row group ", number,
                                      " make no sense");
      group.chunks.push_back({range, static_cast<uint64_t>(chunk->total_uncompressed_size()),
                              static_cast<uint64_t>(chunk->num_values()),
                              arrow::util::Codec::GetCodecAsString(chunk->compression())});
      shard.media[i].definition = footer.schema()->Column(schema.media[i].leaf)->max_definition_level();
      shard.media[i].repetition = footer.schema()->Column(schema.media[i].leaf)->max_repetition_level();
    }
  }
  return {};
}

// Returns the first group that it leaves for later.
int ExpectGroups(const parquet::FileMetaData& footer, const std::vector<int>& leaves, int group) {
  std::vector<ByteRange> ranges;
  for (uint64_t bytes = 0; bytes < kBytesAhead && group < footer.num_row_groups(); ++group) {
    for (const int leaf : leaves) {
      const ByteRange range = RangeOf(*footer.RowGroup(group)->ColumnChunk(leaf));
      bytes += range.size();
      if (ranges.empty() || ranges.back().end != range.begin) ranges.push_back(range);
      ranges.back().end = range.end;
    }
  }
  RemoteFile::Expect(ranges);
  return group;
}

arrow::Status ReadGroup(parquet::arrow::FileReader& reader, int group, const std::vector<int>& leaves,
                        ShardBuilder& builder) {
  const uint64_t end = builder.shard().rows + builder.shard().groups[group].rows;
  if (builder.shard().rows == end) return {};
  ARROW_ASSIGN_OR_RAISE(const auto batches, reader.GetRecordBatchReader({group}, leaves));
  for (const auto& batch : *batches) {
    ARROW_RETURN_NOT_OK(batch.status());
    ARROW_RETURN_NOT_OK((*batch)->Validate());
    ARROW_RETURN_NOT_OK(builder.Add(**batch));
  }
  return builder.shard().rows == end ? arrow::Status()
                                     : arrow::Status::Invalid("it has too few or too many values");
}

}  // namespace

arrow::Result<Shard> DescribeParquet(const std::shared_ptr<RemoteFile>& file, const Request& request,
                                     arrow::MemoryPool& pool) {
  std::unique_ptr<parquet::arrow::FileReader> reader;
  std::shared_ptr<arrow::Schema> fields;
  ARROW_RETURN_NOT_OK(At("in its footer", [&] {
    parquet::ReaderProperties how(&pool);
    how.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_how(false);
    arrow_how.set_pre_buffer(false);
    arrow_how.set_batch_size(kRowsAtOnce);
    parquet::arrow::FileReaderBuilder opener;
    ARROW_RETURN_NOT_OK(opener.Open(file, how));
    ARROW_RETURN_NOT_OK(opener.memory_pool(&pool)->properties(arrow_how)->Build(&reader));
    return reader->GetSchema(&fields);
  }));
  const parquet::FileMetaData& footer = *reader->parquet_reader()->metadata();
  if (footer.is_encryption_algorithm_set()) return arrow::Status::NotImplemented("encryption");
  ARROW_ASSIGN_OR_RAISE(const Schema schema, Schema::Of(*fields, [&](int leaf) {
                          const parquet::ColumnDescriptor& column = *footer.schema()->Column(leaf);
                          return column.physical_type() == parquet::Type::BYTE_ARRAY &&
                                 column.logical_type()->is_none();
                        }));
  ShardBuilder builder(schema, request);
  ARROW_RETURN_NOT_OK(At("in its footer", [&] {
    if (schema.leaves != footer.num_columns()) return arrow::Status::Invalid("its two schemas differ");
    ARROW_RETURN_NOT_OK(builder.CheckRows(footer.num_rows()));
    WeighFields(footer, schema, builder);
    return PlaceChunks(footer, schema, request.size, builder.shard());
  }));
  const std::vector<int> leaves = builder.Leaves();
  for (int group = 0, expected = 0; group < footer.num_row_groups(); ++group) {
    ARROW_RETURN_NOT_OK(At("in row group " + std::to_string(group), [&] {
      if (group == expected) expected = ExpectGroups(footer, leaves, group);
      return ReadGroup(*reader, group, leaves, builder);
    }));
  }
  if (builder.shard().rows != static_cast<uint64_t>(footer.num_rows()))
    return arrow::Status::Invalid("in its footer (its row groups do not add up to its rows)");
  return std::move(builder.shard());
}

}  // namespace feedfs
