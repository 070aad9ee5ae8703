cmake_minimum_required(VERSION 3.18)
project(otel_gpu LANGUAGES CXX)

option(OTEL_GPU_DEVELOP "Also build the test doubles and benchmarks, with warnings as errors" OFF)
option(OTEL_GPU_STATIC_LIBSTDCXX "For released wheels, which must work with any libstdc++ that a program loads" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Threads REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
  OUTPUT_VARIABLE nvidia_packages)
find_path(CUPTI_INCLUDE cupti.h HINTS ${nvidia_packages} PATH_SUFFIXES cu13/include NO_DEFAULT_PATH REQUIRED)
add_library(cupti_headers INTERFACE)
target_include_directories(cupti_headers SYSTEM INTERFACE "${CUPTI_INCLUDE}")

# The names that Python and C++ share. The header is made while configuring, so that no target has
# to wait for it and linters find it before anything is built.
set(generated "${PROJECT_BINARY_DIR}/generated")
set(schema_generator "${PROJECT_SOURCE_DIR}/scripts/generate_schema_header.py")
execute_process(COMMAND "${Python_EXECUTABLE}" "${schema_generator}" "${generated}/model/schema.h" RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "model/schema.h could not be generated from otel_gpu/schema.py")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS otel_gpu/schema.py "${schema_generator}")
include_directories("${generated}")

add_library(warnings INTERFACE)
if(OTEL_GPU_DEVELOP)
  # GCC 12 sees overlapping copies in std::string where there are none.
  target_compile_options(warnings INTERFACE -Wall -Wextra -Wconversion -Werror $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
endif()

add_subdirectory(cpp)
if(OTEL_GPU_DEVELOP)
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
