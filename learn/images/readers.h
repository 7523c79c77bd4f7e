// The image libraries, made to read from memory and to fail with a Status. Private to this folder.
#pragma once

#include <tiffio.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <memory>
#include <mutex>

#include "learn/images/image.h"

// jpeglib.h must follow <cstdio>.
#include <jpeglib.h>
// jerror.h must follow jpeglib.h.
#include <jerror.h>

namespace feedfs {

// Such as "JPEG". Empty if it is none that IsImage knows.
std::string_view ImageFormatOf(std::string_view bytes);

inline const uint8_t* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

inline Status DamagedImage(std::string_view format, std::string_view cause = "") {
  return InvalidError("it is a damaged or unsupported {}{}", format,
                      cause.empty() ? "" : fmt::format(" ({})", cause));
}

inline Status CutShort(std::string_view format) {
  return InvalidError("it is a {} that is cut short", format);
}

// Black. It fails past kMostPixels.
Result<Image> BlankImage(int64_t width, int64_t height, std::string_view format);
Result<Image> DecodeGif(std::string_view bytes);

// What a BMP's header says.
struct Bmp {
  static Bmp Parse(std::string_view bytes);
  // Of the last pixel, whose row need not be padded. Only if it `is_plain`.
  uint64_t End() const;

  uint64_t header = 0;  // Its size.
  int64_t width = 0;
  int64_t height = 0;  // Negative if the rows go from the top.
  uint64_t depth = 0;
  bool is_plain = false;  // Not compressed.
  bool has_masks = false;
  uint64_t palette_entry = 0;
  uint64_t start = 0;
  uint64_t stride = 0;
};
Result<Image> DecodeBmp(std::string_view bytes);

// A whole binary PBM, PGM or PPM.
struct Netpbm {
  static Result<Netpbm> Parse(std::string_view bytes, std::string_view format);

  int64_t width = 0;
  int64_t height = 0;
  int64_t brightest = 1;
  std::string_view samples;
};
Result<Image> DecodeNetpbm(std::string_view bytes, std::string_view format);

struct JpegReader : jpeg_decompress_struct {
  // libjpeg reports a failure only by not returning, so `step` may hold nothing that has a destructor.
  Status Try(const auto& step) {
    if (setjmp(failed) != 0) return DamagedImage("JPEG", cause.data());
    step();
    return {};
  }
  static void Fail(j_common_ptr jpeg) {
    auto& reader = *static_cast<JpegReader*>(reinterpret_cast<j_decompress_ptr>(jpeg));
    jpeg->err->format_message(jpeg, reader.cause.data());
    std::longjmp(reader.failed, 1);
  }
  // Stray bytes do no harm, but what is cut short would be filled with grey, and endless scans take hours.
  static void Notice(j_common_ptr jpeg, int /*level*/) {
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
        reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > 500)
      Fail(jpeg);
  }
  JpegReader() : jpeg_decompress_struct{} {
    err = jpeg_std_error(&errors);
    errors.error_exit = Fail;
    errors.emit_message = Notice;
  }
  ~JpegReader() { jpeg_destroy_decompress(this); }

  jpeg_error_mgr errors;
  std::jmp_buf failed;
  std::array<char, JMSG_LENGTH_MAX> cause;
};

struct TiffBytes {
  static TiffBytes& Of(thandle_t handle) { return *static_cast<TiffBytes*>(handle); }
  static tmsize_t Read(thandle_t handle, void* buffer, tmsize_t size) {
    TiffBytes& file = Of(handle);
    const size_t count =
        file.bytes.copy(static_cast<char*>(buffer), size, std::min(file.place, file.bytes.size()));
    file.place += count;
    file.is_cut |= count < static_cast<size_t>(size);
    return static_cast<tmsize_t>(count);
  }
  static toff_t Seek(thandle_t handle, toff_t offset, int whence) {
    TiffBytes& file = Of(handle);
    return file.place = offset + (whence == SEEK_CUR   ? file.place
                                  : whence == SEEK_END ? file.bytes.size()
                                                       : 0);
  }

  using Handle = std::unique_ptr<TIFF, void (*)(TIFF*)>;
  // Null if it is damaged. This must outlive it.
  Handle Open() {
    static std::once_flag silenced;
    std::call_once(silenced, [] {
      TIFFSetErrorHandler(nullptr);
      TIFFSetWarningHandler(nullptr);
    });
    return Handle(TIFFClientOpen(
                      "", "rm", this, Read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, Seek,
                      [](thandle_t) { return 0; },
                      [](thandle_t handle) -> toff_t { return Of(handle).bytes.size(); }, nullptr, nullptr),
                  TIFFClose);
  }

  std::string_view bytes;
  size_t place = 0;
  bool is_cut = false;  // A read has gone past its end.
};

}  // namespace feedfs
