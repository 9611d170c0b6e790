cmake_minimum_required(VERSION 3.26)
project(tfkernels LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_library(core STATIC core/kernels.cpp)
target_include_directories(core PUBLIC core)

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_core NO_EXTRAS python/module.cpp)
target_link_libraries(_core PRIVATE core)
install(TARGETS _core DESTINATION tfkernels)
