add_library(ze_fake SHARED fake_driver.cpp fake_metrics.cpp)
target_include_directories(ze_fake PRIVATE "${PROJECT_SOURCE_DIR}/cpp")
target_link_libraries(ze_fake PRIVATE warnings Threads::Threads)
set_target_properties(ze_fake PROPERTIES CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# Only so that the linters know its flags: a test compiles it.
add_library(oneccl_program OBJECT EXCLUDE_FROM_ALL oneccl_program.cpp)

# benchmarks/xpu.py builds this. The tracer's library hides the decoder, so it has its own copy.
set(decoder model/kernel_category model/kernel_name model/names base/text base/imports sources/xpu/buffers
  sources/xpu/command_lists sources/xpu/decoder sources/xpu/level_zero sources/xpu/pti)
list(TRANSFORM decoder REPLACE ".+" "${PROJECT_SOURCE_DIR}/cpp/\\0.cpp")
add_executable(xpu_decoder EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/benchmarks/xpu_decoder.cpp" ${decoder})
target_include_directories(xpu_decoder PRIVATE "${PROJECT_SOURCE_DIR}/cpp")
target_compile_options(xpu_decoder PRIVATE -O3)
target_link_libraries(xpu_decoder PRIVATE warnings ${CMAKE_DL_LIBS})
