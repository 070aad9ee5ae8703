# The doubles are built under their vendors' file names, into build/develop/tests.
function(add_double target source)
  add_library(${target} SHARED doubles/${source})
  target_link_libraries(${target} PRIVATE cupti_headers warnings Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default ${ARGN})
endfunction()

add_double(cuda fake_cuda_driver.cpp SOVERSION 1)
add_double(cupti fake_cupti.cpp SOVERSION 13)
target_sources(cupti PRIVATE doubles/fake_cuda_calls.cpp doubles/fake_cuda_memory.cpp doubles/fake_cupti_graphs.cpp)
target_sources(cupti PRIVATE doubles/fake_pm_sampling.cpp doubles/fake_pc_sampling.cpp)
target_compile_definitions(cupti PRIVATE CUPTI_FOLDER="${CUPTI_INCLUDE}/../lib")
add_double(fake_nccl fake_nccl.cpp)
target_include_directories(fake_nccl PRIVATE ../cpp)
target_link_libraries(fake_nccl PRIVATE cupti)
add_double(nvtx_user nvtx_user.cpp)
add_double(nvidia-ml fake_nvml.cpp SOVERSION 1)
add_double(fake_profiler fake_profiler.cpp LINK_FLAGS "-Wl,-z,now -Wl,-z,relro")
target_link_libraries(fake_profiler PRIVATE cupti)
add_double(fake_dlsym_profiler fake_profiler.cpp COMPILE_DEFINITIONS LOOKS_UP)

add_subdirectory(doubles/rocm)
add_executable(native_program cli/program.cpp)
target_include_directories(native_program PRIVATE . ../otel_gpu/include)
target_link_libraries(native_program PRIVATE cuda cupti cupti_headers warnings Threads::Threads ${CMAKE_DL_LIBS})

add_executable(serial_map unit/serial_map.cpp)
target_include_directories(serial_map PRIVATE ../cpp)
target_link_libraries(serial_map PRIVATE warnings)

add_executable(sites unit/sites.cpp)
target_link_libraries(sites PRIVATE otel_gpu warnings)

add_library(nccl_layout OBJECT abi/nccl_layout.cpp)
target_include_directories(nccl_layout PRIVATE ../cpp)
if(NCCL_SOURCE)
  target_include_directories(nccl_layout SYSTEM PRIVATE "${NCCL_SOURCE}/src/include")
endif()

# For the linters: a test compiles it against PyTorch.
add_library(torch_layout OBJECT abi/torch_layout.cpp)
target_include_directories(torch_layout PRIVATE ../cpp)

find_path(OPENCL_INCLUDE CL/cl_layer.h)
if(OPENCL_INCLUDE)
  add_library(opencl_layout OBJECT abi/opencl_layout.cpp)
  target_include_directories(opencl_layout PRIVATE ../cpp)
  target_compile_options(opencl_layout PRIVATE -Wno-ignored-attributes)
endif()

foreach(mpi mpich openmpi)
  add_library(${mpi}_layout OBJECT abi/mpi_layout.cpp)
  target_include_directories(${mpi}_layout PRIVATE ../cpp)
  target_include_directories(${mpi}_layout SYSTEM PRIVATE ../.venv/mpi/${mpi}/include)
endforeach()

add_subdirectory(doubles/xpu)
