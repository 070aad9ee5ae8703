cmake_minimum_required(VERSION 3.18)
project(otel_gpu LANGUAGES CXX)

option(OTEL_GPU_DEVELOP "Also build the test doubles and benchmarks, with warnings as errors" OFF)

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

# The tracer: a plain library with no Python in it, which the vendors' runtimes load.
file(GLOB_RECURSE tracer_sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER tracer_sources EXCLUDE REGEX "cpp/(module.cpp|(python|pytorch|sources/rocm/tool_library)/)")
add_library(otel_gpu SHARED ${tracer_sources})
target_include_directories(otel_gpu PUBLIC cpp)
target_compile_definitions(otel_gpu PRIVATE OTEL_GPU_VERSION="${SKBUILD_PROJECT_VERSION}")
target_link_libraries(otel_gpu PRIVATE cupti_headers warnings Threads::Threads ${CMAKE_DL_LIBS})
include(CheckIPOSupported)
check_ipo_supported(RESULT can_link_time_optimise)
set_target_properties(otel_gpu PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ${can_link_time_optimise})
# The environment's lib folder, where Intel's packages put their libraries.
set_target_properties(otel_gpu PROPERTIES INSTALL_RPATH "$ORIGIN/../../..")
target_link_options(otel_gpu PRIVATE -Wl,--enable-new-dtags)
# Drivers hold pointers into it until the process is gone.
target_link_options(otel_gpu PRIVATE -Wl,-z,nodelete -Wl,-z,now)

file(GLOB bridge_sources CONFIGURE_DEPENDS cpp/module.cpp cpp/python/*.cpp cpp/pytorch/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${bridge_sources})
target_link_libraries(_native PRIVATE otel_gpu warnings)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN")

add_library(otel_gpu_rocm MODULE cpp/sources/rocm/tool_library/rocprofiler.cpp)
target_link_libraries(otel_gpu_rocm PRIVATE otel_gpu warnings)
set_target_properties(otel_gpu_rocm PROPERTIES INSTALL_RPATH "$ORIGIN")

install(TARGETS otel_gpu otel_gpu_rocm _native LIBRARY DESTINATION otel_gpu)

if(OTEL_GPU_DEVELOP)
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
