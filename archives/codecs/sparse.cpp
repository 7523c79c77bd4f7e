#include "archives/codecs/sparse.h"

namespace feedfs {
namespace {

class HoleFiller : public FrameDecoder {
 public:
  explicit HoleFiller(const Step& step) : state_(step.state), left_(step.size) {}

  Result<Event> Run(std::string_view& in, std::span<char>& out) override {
    while (hole_ == 0 && data_ == 0 && left_ > 0) {
      hole_ = stretches_.rest().empty() ? left_ : stretches_.Varint();
      data_ = stretches_.rest().empty() ? 0 : stretches_.Varint();
      if (!stretches_.ok() || hole_ > left_ || data_ > left_ - hole_) return BadArchiveError("invalid holes");
    }
    const size_t count = std::min(out.size(), hole_ > 0 ? hole_ : std::min(data_, in.size()));
    if (hole_ > 0) {
      std::fill_n(out.begin(), count, '\0');
      hole_ -= count;
    } else {
      in.remove_prefix(in.copy(out.data(), count));
      data_ -= count;
    }
    out = out.subspan(count);
    left_ -= count;
    return left_ == 0 ? Event::kFrameEnd : Event::kNone;
  }

  uint64_t memory() const override { return state_.size(); }

 private:
  const std::string state_;
  Decoder stretches_{state_};
  uint64_t left_;
  uint64_t hole_ = 0;
  uint64_t data_ = 0;
};

}  // namespace

std::string EncodeStretches(std::span<const ByteRange> stretches) {
  Encoder out;
  uint64_t end = 0;
  for (const ByteRange stretch : stretches)
    out.Varint(stretch.begin - std::exchange(end, stretch.end)).Varint(stretch.size());
  return out.Take();
}

std::unique_ptr<FrameDecoder> CreateHoleFiller(const Step& step) {
  return std::make_unique<HoleFiller>(step);
}

}  // namespace feedfs
