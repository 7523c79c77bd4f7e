# The far-away bucket of the benchmarks and the demo.
add_executable(origin EXCLUDE_FROM_ALL bench/origin/main.cpp bench/origin/store.cpp)
find_package(OpenSSL REQUIRED)
target_link_libraries(origin PRIVATE OpenSSL::SSL)

add_executable(segments EXCLUDE_FROM_ALL bench/segments.cpp)
target_link_libraries(segments PRIVATE feedfs_cache)
add_library(lock_counter MODULE EXCLUDE_FROM_ALL bench/lock_counter.cpp)
set_target_properties(lock_counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

# Any compiler can check the fuzz targets; running them takes clang's libFuzzer.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_link_libraries(fuzz_targets PUBLIC feedfs_fs feedfs_learn)
if(FEEDFS_SANITIZE MATCHES "fuzzer")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()

find_package(GTest CONFIG)
if(NOT TARGET GTest::gmock_main)
  message(STATUS "No unit tests: GoogleTest and GoogleMock are not installed")
  return()
endif()

function(feedfs_tests name layers)
  add_executable(${name} ${ARGN} support/quiet_log.cpp support/support.cpp)
  target_link_libraries(${name} PRIVATE ${layers} GTest::gmock_main PkgConfig::zlib)
  # Optimising the tests' own code would triple their compile time.
  target_compile_options(${name} PRIVATE -O0 -Wno-sign-compare)
endfunction()

file(GLOB_RECURSE unit_test_sources CONFIGURE_DEPENDS *_test.cpp)
feedfs_tests(unit_tests feedfs_daemon ${unit_test_sources} support/catalog_of.cpp)
# What CI has time for under sanitizers.
if(FEEDFS_SANITIZE MATCHES "thread")
  list(FILTER unit_test_sources INCLUDE REGEX "/tests/(base|backends|cache|prefetch|dataset|fs|daemon)/[^/]+$")
  list(FILTER unit_test_sources EXCLUDE REGEX "replay_test") # Long searches for seeds, with no locks to check.
  feedfs_tests(core_tests feedfs_daemon ${unit_test_sources} support/catalog_of.cpp)
elseif(FEEDFS_SANITIZE)
  # The layer with most raw bytes. Taking its sources spares building the backends.
  file(GLOB_RECURSE core_test_sources CONFIGURE_DEPENDS ../cache/*.cpp base/*_test.cpp cache/*_test.cpp)
  feedfs_tests(core_tests feedfs_base ${core_test_sources})
endif()
add_test(NAME unit_tests COMMAND unit_tests)
