#include "learn/images/jpeg_blocks.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

namespace feedfs {
namespace {

constexpr int kWindow = 11;  // Bits that are looked up at once.
constexpr int kLongestCode = 16;
// More than one block can take, with what is loaded ahead of it.
constexpr size_t kPadding = 512;

// One or more codes, each with the bits of its value.
struct Stride {
  uint8_t bits = 0;          // 0 if there is no such code.
  uint8_t coefficients = 0;  // With kEndsBlock, if the last code does.
};
constexpr uint8_t kEndsBlock = 128;

class Strides {
 public:
  // libjpeg has checked `table`.
  Strides(const JHUFF_TBL& table, bool is_ac) : table_(table), is_ac_(is_ac) {
    uint32_t next = 0;
    for (int length = 1, symbol = 0; length <= kWindow; ++length) {
      for (int i = 0; i < table.bits[length]; ++i, next += 1U << (kWindow - length), ++symbol) {
        std::fill_n(&one[next], 1U << (kWindow - length), Of(length, symbol));
        std::fill_n(&lengths_[next], 1U << (kWindow - length), length);
      }
    }
    for (uint32_t window = 0; window < several.size() && is_ac; ++window) {
      for (Stride& sum = several[window]; sum.bits < kWindow && sum.coefficients < DCTSIZE2;) {
        const uint32_t rest = window << sum.bits & (several.size() - 1);
        if (one[rest].bits == 0 || sum.bits + lengths_[rest] > kWindow) break;
        sum.bits += one[rest].bits;
        sum.coefficients += one[rest].coefficients;
      }
    }
  }

  bool IsFor(const JHUFF_TBL& table) const {
    return std::ranges::equal(table.bits, table_.bits) && std::ranges::equal(table.huffval, table_.huffval);
  }

  // Of the code at the top of `bits`, whatever its length.
  Stride First(uint64_t bits) const {
    if (const Stride known = one[bits >> (64 - kWindow)]; known.bits != 0) return known;
    uint64_t first = 0;
    for (int length = 1, symbol = 0; length <= kLongestCode; ++length) {
      const uint64_t number = (bits >> (64 - length)) - first;
      if (number < table_.bits[length]) return Of(length, symbol + static_cast<int>(number));
      symbol += table_.bits[length];
      first = (first + table_.bits[length]) << 1;
    }
    return {};
  }

  // By the next kWindow bits.
  std::array<Stride, 1 << kWindow> one{};
  std::array<Stride, 1 << kWindow> several{};

 private:
  Stride Of(int length, int symbol) const {
    const int zeros = table_.huffval[symbol] >> 4;
    const int size = table_.huffval[symbol] & 15;
    const bool ends = is_ac_ && size == 0 && zeros != 15;
    return {static_cast<uint8_t>(length + size), static_cast<uint8_t>(ends ? kEndsBlock : zeros + 1)};
  }

  const JHUFF_TBL table_;
  const bool is_ac_;
  std::array<uint8_t, 1 << kWindow> lengths_{};
};

class BitReader {
 public:
  // kPadding bytes follow.
  explicit BitReader(const char* bytes) : begin_(bytes), next_(bytes) { Refill(); }

  uint64_t bits_taken() const { return 8 * (next_ - begin_) - count_; }

  bool SkipBlock(const Strides& dc, const Strides& ac) {
    Refill();
    Stride stride = dc.First(bits_);
    for (int done = 1; Take(stride); done += stride.coefficients) {
      if (done >= DCTSIZE2) return true;
      // Enough bits are left for this, so it need not wait for more.
      stride = ac.several[bits_ >> (64 - kWindow)];
      Refill();
      if (stride.bits == 0 || done + stride.coefficients % kEndsBlock >= DCTSIZE2) stride = ac.First(bits_);
    }
    return false;
  }

 private:
  void Refill() {
    uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    bits_ |= be64toh(word) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }
  bool Take(Stride stride) {
    bits_ <<= stride.bits;
    count_ -= stride.bits;
    return stride.bits != 0;
  }

  const char* const begin_;
  const char* next_;
  uint64_t bits_ = 0;  // The next `count_`, from the top.
  unsigned count_ = 0;
};

// Moves the data before the next marker into `plain`, and returns that marker; or 0 if there is none.
uint8_t TakeSegment(std::string_view& rest, std::string& plain) {
  plain.clear();
  for (size_t at = 0; (at = rest.find('\xff')) < Excess(rest.size(), 1);) {
    const auto marker = static_cast<uint8_t>(rest[at + 1]);
    plain.append(rest, 0, marker == 0 ? at + 1 : at);
    rest.remove_prefix(at + 2);
    if (marker != 0) return marker;
  }
  return 0;
}

}  // namespace

bool HasAllBlocks(const jpeg_decompress_struct& jpeg) {
  if (jpeg.progressive_mode != 0 || jpeg.arith_code != 0 || jpeg.comps_in_scan != jpeg.num_components ||
      jpeg.Se != DCTSIZE2 - 1)
    return false;
  // Most files have the tables of the one before.
  thread_local std::array<std::unique_ptr<Strides>, NUM_HUFF_TBLS> dc;
  thread_local std::array<std::unique_ptr<Strides>, NUM_HUFF_TBLS> ac;
  const auto strides_of = [&](int number, bool is_ac) {
    const JHUFF_TBL& table = *(is_ac ? jpeg.ac_huff_tbl_ptrs : jpeg.dc_huff_tbl_ptrs)[number];
    std::unique_ptr<Strides>& known = (is_ac ? ac : dc).at(number);
    if (!known || !known->IsFor(table)) known = std::make_unique<Strides>(table, is_ac);
    return known.get();
  };
  std::vector<std::pair<const Strides*, const Strides*>> blocks;  // Of one unit.
  for (int block = 0; block < jpeg.blocks_in_MCU; ++block) {
    const jpeg_component_info& component = *jpeg.cur_comp_info[jpeg.MCU_membership[block]];
    blocks.emplace_back(strides_of(component.dc_tbl_no, false), strides_of(component.ac_tbl_no, true));
  }
  std::string_view rest(reinterpret_cast<const char*>(jpeg.src->next_input_byte), jpeg.src->bytes_in_buffer);
  std::string plain;
  plain.reserve(rest.size() + kPadding);
  for (uint64_t left = uint64_t{jpeg.MCUs_per_row} * jpeg.MCU_rows_in_scan, segment = 0; left > 0;
       ++segment) {
    const uint64_t units =
        jpeg.restart_interval == 0 ? left : std::min<uint64_t>(left, jpeg.restart_interval);
    left -= units;
    if (TakeSegment(rest, plain) != (left == 0 ? JPEG_EOI : JPEG_RST0 + segment % 8)) return false;
    const uint64_t bits = 8 * plain.size();
    BitReader reader(plain.append(kPadding, '\0').data());
    for (uint64_t unit = 0; unit < units; ++unit) {
      for (const auto& [own_dc, own_ac] : blocks) {
        if (!reader.SkipBlock(*own_dc, *own_ac) || reader.bits_taken() > bits) return false;
      }
    }
  }
  return true;
}

}  // namespace feedfs
