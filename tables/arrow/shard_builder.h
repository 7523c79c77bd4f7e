// Turns batches of rows into a Shard's text.
#pragma once

#include <arrow/record_batch.h>

#include "tables/arrow/schema.h"
#include "tables/shard.h"

namespace feedfs {

// What feedfs asks for.
struct Request {
  uint64_t size = 0;
  std::vector<std::string> bulky;  // To be read even so.
};

class ShardBuilder {
 public:
  // Both must outlive it.
  ShardBuilder(const Schema& schema, const Request& request);

  // Before any Add: leaves the field out if it has too many values or bytes for its rows.
  void Weigh(const Node& field, uint64_t values, uint64_t bytes, uint64_t rows);
  // Those that Add needs, ascending.
  std::vector<int> Leaves() const;
  arrow::Status CheckRows(uint64_t rows) const;
  arrow::Status Add(const arrow::RecordBatch& batch);

  Shard& shard() { return shard_; }

 private:
  bool IsRead(const Node& field) const;
  arrow::Status AddValues(const Node& field, const arrow::Array& array, size_t& column);

  const Schema& schema_;
  const Request& request_;
  Shard shard_;
};

// Visits each slot of the leaf at `route`, with its bytes if it has any.
using VisitSlot = std::function<void(bool begins_row, std::optional<std::string_view> bytes)>;
void ForEachSlot(const arrow::RecordBatch& batch, const std::vector<std::string>& route,
                 const VisitSlot& visit);

}  // namespace feedfs
