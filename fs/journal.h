// The kernel's requests that have not been answered yet, in memory that outlasts this process.
//
// The kernel gives out each request once, and waits for its answer for as long as anyone holds the device. So
// a request is read straight into a *desk* of the journal, where a successor finds it however this process
// ends. A READ is answered later than its desk is needed again, and so is copied to a table first.
#pragma once

#include <linux/fuse.h>

#include <atomic>
#include <functional>
#include <memory>
#include <span>

#include "base/handover.h"

namespace feedfs {

// Thread-safe.
class Journal {
 public:
  // The predecessor's, or else a new one with that many desks.
  static Result<std::unique_ptr<Journal>> Open(Handover& handover, size_t desks);
  Journal(const Journal&) = delete;
  ~Journal();

  size_t desks() const;
  // Each is for one thread at a time, and has room for any request.
  std::span<char> Desk(size_t number) const;
  static void ClearDesk(std::span<char> desk);

  struct Receipt {
    std::atomic<uint64_t>* state = nullptr;
    uint64_t unique = 0;
  };
  Receipt AddRead(const fuse_in_header& request);
  // Once it has been answered.
  static void Remove(const Receipt& receipt);

  // The request that is on it. Empty if there is none.
  static std::span<char> RequestOn(std::span<char> desk);
  // Visits the READs that predecessors have left in the table. Some may have been answered.
  void TakeLeftReads(const std::function<void(std::span<char> request)>& visit);

 private:
  struct Read;
  struct Table;
  explicit Journal(void* memory) : table_(static_cast<Table*>(memory)) {}

  Table* const table_;  // The desks follow it.
};

}  // namespace feedfs
