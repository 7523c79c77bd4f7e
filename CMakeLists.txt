cmake_minimum_required(VERSION 3.22)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS python/feedfs/__init__.py)
file(STRINGS python/feedfs/__init__.py version REGEX "^__version__")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(feedfs VERSION ${version} LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1")
set(CMAKE_CXX_FLAGS_SANITIZE "-g1")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Most of a file's compile time goes on the standard library, which a batch pays for once.
option(CMAKE_UNITY_BUILD "Compile files in batches; without, a rebuild after a small change is quicker" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
option(FEEDFS_WERROR "Treat compiler warnings as errors" OFF)
set(FEEDFS_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${FEEDFS_WERROR}>:-Werror>)
add_compile_definitions(FEEDFS_VERSION="${PROJECT_VERSION}" _FILE_OFFSET_BITS=64)
include_directories(${PROJECT_SOURCE_DIR})
if(FEEDFS_SANITIZE)
  add_compile_options(-fsanitize=${FEEDFS_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${FEEDFS_SANITIZE})
endif()

include(packaging/dependencies.cmake)

# One library a folder. Each may use only those before it.
function(feedfs_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/tables/arrow/[^/]+$")
  add_library(feedfs_${folder} STATIC ${sources})
  target_link_libraries(feedfs_${folder} ${ARGN})
endfunction()

feedfs_layer(base PUBLIC fmt::fmt Threads::Threads PRIVATE rt ${LMDB_LIBRARY} PkgConfig::xxhash PkgConfig::zstd
             PkgConfig::deflate PkgConfig::uring PkgConfig::utf8proc spdlog::spdlog_header_only)
# With GNU's, a machine needs none of glibc's converters, which small images leave out. glibc's header may come first.
find_library(ICONV_LIBRARY iconv)
if(ICONV_LIBRARY)
  target_link_libraries(feedfs_base PRIVATE ${ICONV_LIBRARY})
  target_compile_definitions(feedfs_base PRIVATE iconv=libiconv iconv_open=libiconv_open iconv_close=libiconv_close)
endif()
feedfs_layer(tables PUBLIC feedfs_base PRIVATE nlohmann_json::nlohmann_json PkgConfig::archive
             PkgConfig::pugixml PkgConfig::re2 PkgConfig::utf8proc PkgConfig::zlib)
feedfs_layer(backends PUBLIC feedfs_tables PRIVATE PkgConfig::curl PkgConfig::crypto PkgConfig::pugixml
             PkgConfig::xml nlohmann_json::nlohmann_json)
feedfs_layer(cache PUBLIC feedfs_backends)
feedfs_layer(catalog PUBLIC feedfs_backends)
feedfs_layer(archives PUBLIC feedfs_cache feedfs_catalog PRIVATE BZip2::BZip2 PkgConfig::archive PkgConfig::brotli
             PkgConfig::deflate PkgConfig::lz4 PkgConfig::lzma PkgConfig::zlib PkgConfig::zstd)
# It configures zlib's header, and so has to be the first to include it.
set_source_files_properties(archives/codecs/inflater.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
feedfs_layer(views PUBLIC feedfs_catalog PRIVATE nlohmann_json::nlohmann_json PkgConfig::rapidjson
             PkgConfig::re2 PkgConfig::sqlite PkgConfig::utf8proc PkgConfig::yaml)
if(FEEDFS_SANITIZE MATCHES "undefined")
  # RapidJSON 1.1 adds to a null pointer to learn that its stack is not allocated yet.
  set_source_files_properties(views/annotations/annotation_json.cpp
                              PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
# Embeddings have to give the same distances on every processor.
target_compile_options(feedfs_views PRIVATE -ffp-contract=off)
feedfs_layer(prefetch PUBLIC feedfs_archives)
# With less, a search for a seed under a sanitizer outlasts any test. TSan is too slow for that arithmetic even so.
target_compile_options(feedfs_prefetch PRIVATE $<$<CONFIG:Sanitize>:-O2>)
if(FEEDFS_SANITIZE MATCHES "thread")
  set_source_files_properties(prefetch/seed/seed_search.cpp prefetch/seed/likely_seeds.cpp prefetch/seed/shuffle.cpp
                              PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-sanitize=thread)
endif()
feedfs_layer(dataset PUBLIC feedfs_archives feedfs_prefetch feedfs_views nlohmann_json::nlohmann_json)
feedfs_layer(learn PUBLIC feedfs_dataset PRIVATE GIF::GIF PkgConfig::images)
feedfs_layer(check PUBLIC feedfs_learn)
feedfs_layer(fs PUBLIC feedfs_dataset PRIVATE PkgConfig::fuse)
feedfs_layer(daemon PUBLIC feedfs_fs PRIVATE PkgConfig::microhttpd)
include(daemon/python_files.cmake)
target_sources(feedfs_daemon PRIVATE ${PROJECT_BINARY_DIR}/python_files.cpp)
# With its operator new inlined into callers, GCC sees allocations as mismatched.
set_source_files_properties(cli/allocator.cpp ${PROJECT_BINARY_DIR}/python_files.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::xxhash)
check_cxx_symbol_exists(XXH3_64bits_dispatch xxh_x86dispatch.h FEEDFS_XXH_DISPATCH)
unset(CMAKE_REQUIRED_LIBRARIES)
target_compile_definitions(feedfs_base PRIVATE $<$<BOOL:${FEEDFS_XXH_DISPATCH}>:FEEDFS_XXH_DISPATCH>)

file(GLOB syntax_sources CONFIGURE_DEPENDS cli/syntax/*.cpp)
add_library(feedfs_syntax STATIC ${syntax_sources})
target_link_libraries(feedfs_syntax PRIVATE feedfs_dataset CLI11::CLI11)
# Parsing the command line is not worth optimising, and doing so doubles CLI11's long compile time.
target_compile_options(feedfs_syntax PRIVATE -O0)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(feedfs ${cli_sources})
# The linker keeps the first copy of an inline function, such as std::string's, so the unoptimised ones come last.
target_link_libraries(feedfs PRIVATE feedfs_daemon feedfs_check feedfs_syntax)
if(NOT FEEDFS_SANITIZE)
  target_link_libraries(feedfs PRIVATE PkgConfig::jemalloc)
endif()

find_program(FEEDFS_PYTHON python3 DOC "The Python that the build uses")
add_subdirectory(tables/arrow)
add_subdirectory(python)
add_subdirectory(packaging)

enable_testing()
add_subdirectory(tests)
