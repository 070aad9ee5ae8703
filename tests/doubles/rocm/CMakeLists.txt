# The SDK lies in a ROCM_PATH of its own, so that only these tests find it.
function(add_rocm_double target source folder)
  add_library(${target} SHARED ${source})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cpp)
  target_link_libraries(${target} PRIVATE warnings Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${folder})
endfunction()

add_rocm_double(rocprofiler-sdk "fake_sdk.cpp;fake_runtime.cpp;fake_counting.cpp" rocm/lib)
add_rocm_double(rccl fake_rccl.cpp rocm/lib)
add_rocm_double(roctx64 fake_roctx64.cpp rocm/lib)
add_rocm_double(fake_rocm_tool fake_tool.cpp rocm)
add_rocm_double(fake_amd_opencl fake_amd_opencl.cpp rocm)
add_rocm_double(call_counter call_counter.cpp rocm)
target_link_libraries(fake_rocm_tool PRIVATE rocprofiler-sdk)
target_link_libraries(fake_amd_opencl PRIVATE rocprofiler-sdk)
