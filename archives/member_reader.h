// Reads files by their Location, which for the members of a zip means unzipping and checking them.
//
// A small member is checked whole before any of it is served, and held until it has been read. A large one
// that is stored is served as it is asked for, and its CRC is put together from those reads: the one that
// completes it fails if the CRC is wrong, and so do all after it.
#pragma once

#include <list>
#include <map>

#include "archives/location.h"
#include "cache/fetcher.h"

namespace feedfs {

// Thread-safe.
class MemberReader {
 public:
  // `fetcher` has to be stopped before the MemberReader ends, unless every read has been answered.
  explicit MemberReader(Fetcher& fetcher) : fetcher_(fetcher) {}

  // As Fetcher::Read, with offsets in the file.
  void Read(const Location& file, ByteRange range, ByteRange around, ReadCallback done);
  // Blocks for `range`.
  Result<std::string> Read(const Location& file, ByteRange range);

 private:
  struct Whole {
    std::shared_ptr<const std::string> bytes;  // Null while it is on its way.
    std::vector<std::pair<ByteRange, ReadCallback>> waiting;
    uint64_t served = 0;
    std::list<Hash128>::iterator place;
  };
  struct Large;

  void ReadWhole(const Location& file, ByteRange range, ReadCallback done);
  void FinishWhole(const Hash128& key, const Step& step, const Status& status, std::string_view stored);
  void Release(std::map<Hash128, Whole>::iterator whole);
  void ReadLarge(const Location& file, ByteRange range, ByteRange around, ReadCallback done);

  Fetcher& fetcher_;
  std::mutex mutex_;  // Guards everything below.
  std::map<Hash128, Whole> wholes_;
  std::list<Hash128> held_;  // Of those with bytes, the one read longest ago first.
  uint64_t held_bytes_ = 0;
  std::map<Hash128, std::shared_ptr<Large>> large_;
};

}  // namespace feedfs
