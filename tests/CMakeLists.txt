# The far-away bucket of the benchmarks and the demo.
add_executable(origin EXCLUDE_FROM_ALL bench/origin.cpp)

find_package(GTest CONFIG)
if(NOT TARGET GTest::gmock_main)
  message(STATUS "No unit tests: GoogleTest and GoogleMock are not installed")
  return()
endif()

file(GLOB_RECURSE unit_test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${unit_test_sources} support/quiet_log.cpp support/support.cpp)
target_link_libraries(unit_tests PRIVATE feedfs_fs feedfs_views GTest::gmock_main PkgConfig::zlib)
# Optimising the tests' own code would triple their compile time.
target_compile_options(unit_tests PRIVATE -O0 -Wno-sign-compare)
add_test(NAME unit_tests COMMAND unit_tests)
