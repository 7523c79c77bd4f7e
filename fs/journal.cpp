#include "fs/journal.h"

#include <sys/shm.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/text.h"
#include "base/units.h"

namespace feedfs {
namespace {

constexpr std::string_view kJournalKey = "journal";
// Twice the most background requests. The first few are tried first, so that little of the table is touched.
constexpr size_t kMostReads = 1 << 17;
constexpr size_t kUsualReads = 1 << 10;
constexpr size_t kUsualTries = 8;
// A row's state is one of these, or its request's number.
constexpr uint64_t kFreeRow = 0;
constexpr uint64_t kRowBeingFilled = UINT64_MAX;

// The longest write that libfuse agrees to, and its headers.
size_t DeskSize() { return 257 * static_cast<size_t>(getpagesize()); }

}  // namespace

struct Journal::Read {
  std::atomic<uint64_t> state;
  std::array<char, sizeof(fuse_in_header) + sizeof(fuse_read_in)> request;
};

struct alignas(4 * kKiB) Journal::Table {
  uint64_t desks;
  std::atomic<bool> has_overflowed;  // Beyond the usual rows.
  std::array<Read, kMostReads> reads;
};

// It is System V's memory because, unlike a memfd, that is not subject to ulimit -f.
Result<std::unique_ptr<Journal>> Journal::Open(Handover& handover, size_t desks) {
  const HandoverItem* const inherited = handover.Inherited(kJournalKey);
  const int id = inherited != nullptr
                     ? static_cast<int>(ParseUnsigned(inherited->bytes).value_or(0))
                     : shmget(IPC_PRIVATE, sizeof(Table) + desks * DeskSize(), 0600 | SHM_NORESERVE);
  void* const memory = id < 0 ? nullptr : shmat(id, nullptr, 0);
  const int error = errno;
  // It goes with the last process that has it.
  shmctl(id, IPC_RMID, nullptr);
  if (id < 0 || reinterpret_cast<intptr_t>(memory) == -1) {
    return ErrnoStatus(error, "cannot get shared memory")
        .Wrap("", "; raise ulimit -v, or the limits that 'ipcs -lm' shows");
  }
  std::unique_ptr<Journal> journal(new Journal(memory));
  if (inherited != nullptr) return journal;
  journal->table_->desks = desks;
  handover.Attach(id);
  handover.Put(kJournalKey, std::to_string(id));
  return journal;
}

Journal::~Journal() { shmdt(table_); }

size_t Journal::desks() const { return table_->desks; }

std::span<char> Journal::Desk(size_t number) const {
  return {reinterpret_cast<char*>(table_ + 1) + number * DeskSize(), DeskSize()};
}

void Journal::ClearDesk(std::span<char> desk) { reinterpret_cast<fuse_in_header*>(desk.data())->len = 0; }

std::span<char> Journal::RequestOn(std::span<char> desk) {
  return desk.first(reinterpret_cast<const fuse_in_header*>(desk.data())->len);
}

Journal::Receipt Journal::AddRead(const fuse_in_header& request) {
  // The kernel counts in twos.
  for (size_t tried = 0, place = request.unique / 2; tried < kMostReads; ++tried, ++place) {
    if (tried == kUsualTries) table_->has_overflowed = true;
    Read& row = table_->reads[place % (tried < kUsualTries ? kUsualReads : kMostReads)];
    if (uint64_t state = kFreeRow; !row.state.compare_exchange_strong(state, kRowBeingFilled)) continue;
    std::memcpy(row.request.data(), &request, row.request.size());
    row.state = request.unique;
    return {&row.state, request.unique};
  }
  return {};
}

// A successor may have taken over the row by now.
void Journal::Remove(const Receipt& receipt) {
  if (uint64_t state = receipt.unique; receipt.state != nullptr)
    receipt.state->compare_exchange_strong(state, kFreeRow);
}

void Journal::TakeLeftReads(const std::function<void(std::span<char> request)>& visit) {
  // Visiting adds rows.
  std::vector<std::pair<Read*, uint64_t>> left;
  for (Read& row : std::span(table_->reads).first(table_->has_overflowed ? kMostReads : kUsualReads)) {
    if (const uint64_t state = row.state; state != kFreeRow) left.emplace_back(&row, state);
  }
  for (const auto& [row, state] : left) {
    if (state != kRowBeingFilled && row->state == state) visit(row->request);
    Remove({&row->state, state});
  }
}

}  // namespace feedfs
