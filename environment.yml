# All that it takes to build feedfs, with no root, for any Linux with glibc 2.28 or later.
name: feedfs
channels: [conda-forge]
dependencies:
  - auditwheel>=6
  - binutils
  - cmake>=3.22
  - gxx=13
  - ninja
  - patchelf
  - pip
  - pkg-config
  # On Arm, make this sysroot_linux-aarch64. pip and scripts/package do so themselves.
  - sysroot_linux-64=2.28

  - brotli
  - bzip2
  # Later versions lay out --help otherwise, and run its examples together.
  - cli11<2.5
  - fmt
  - giflib>=5.2
  - jemalloc>=5.3
  # The other builds link LZO, which is under the GPL.
  - libarchive=*=lgpl_*
  - libcurl>=8.20
  - libdeflate
  - libfuse3
  - libiconv
  - libjpeg-turbo
  - liblzma-devel
  - libmicrohttpd
  - libpng
  # These builds rule out ICU, which would change what SQL's LIKE means, and nearly double the wheel.
  - libsqlite >=3.54 *_10*
  - libtiff
  - liburing
  - libutf8proc
  - libwebp-base
  - libxml2-devel
  - lmdb
  - lz4-c
  - nlohmann_json
  - openssl=3
  - pugixml
  - rapidjson
  - spdlog>=1.15
  - xxhash
  - yaml
  - zlib
  - zstd

  # Later builds need a newer libstdc++ than manylinux_2_28 allows.
  - lerc=4.0.0=*_0
  - re2=2022.06.01
