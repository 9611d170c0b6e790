# GoogleTest is compiled with the code under test, as no binary suits every target and sanitizer.
set(GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's source")
set(BUILD_GMOCK OFF)
set(INSTALL_GTEST OFF)
add_subdirectory(${GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)

add_executable(api_test api_test.cpp)
target_link_libraries(api_test PRIVATE tfkernels gtest_main)
# Quick to compile; the library keeps its own optimisation.
target_compile_options(api_test PRIVATE -O0)
target_compile_options(gtest PRIVATE -O0)
add_test(NAME api COMMAND api_test)
