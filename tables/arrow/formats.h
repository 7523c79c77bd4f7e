// The two kinds of file. A failure is Invalid for damage, and then says where; NotImplemented, with what is
// not read; or CapacityError, with the limit.
#pragma once

#include "tables/arrow/remote_file.h"
#include "tables/arrow/shard_builder.h"

namespace feedfs {

// It reads the footer and the columns that are no media.
arrow::Result<Shard> DescribeParquet(const std::shared_ptr<RemoteFile>& file, const Request& request,
                                     arrow::MemoryPool& pool);
// It reads everything, since a stream has no index.
arrow::Result<Shard> DescribeArrow(const std::shared_ptr<RemoteFile>& file, const Request& request,
                                   arrow::MemoryPool& pool, bool has_footer);

// Runs `read`, which may throw, and puts `place` into the message of its failure.
arrow::Status At(const std::string& place, const std::function<arrow::Status()>& read);

}  // namespace feedfs
