# Each *_layout.cpp holds our declarations of a vendor's interface to the vendor's, and passes by
# compiling. What is left out for want of headers is listed in left-out.txt, for `make develop`.
set(left_out "${CMAKE_CURRENT_BINARY_DIR}/left-out.txt")
file(WRITE "${left_out}" "")

set(cache "$ENV{XDG_CACHE_HOME}")
if(NOT cache)
  set(cache "$ENV{HOME}/.cache")
endif()
set(installed "${cache}/otel-gpu/headers")

# add_layout(NAME SOURCE HEADER [TABLE] [FROM REMEDY] SEARCH ARGUMENT...)
#   TABLE   The source has the vendor's numbers (see table.h), so it is compiled without HEADER too.
#   FROM    How to get HEADER, where a package has it. CI must then have it.
#   SEARCH  Where to look for HEADER, as find_path() takes it.
function(add_layout name source header)
  cmake_parse_arguments(PARSE_ARGV 3 "" TABLE FROM SEARCH)
  find_path(folder "${header}" ${_SEARCH})
  set(headers "${folder}")
  unset(folder CACHE)

  if(NOT headers AND _FROM)
    set(missing "${name}_layout is not checked against ${header}, which comes from ${_FROM}.")
    if("$ENV{CI}")
      message(SEND_ERROR "${missing}")
    endif()
    file(APPEND "${left_out}" "${missing}\n")
  endif()
  if(NOT headers AND NOT _TABLE)
    return()
  endif()

  add_library(${name}_layout OBJECT ${source})
  target_include_directories(${name}_layout PRIVATE "${PROJECT_SOURCE_DIR}/cpp")
  target_compile_options(${name}_layout PRIVATE -Wno-ignored-attributes)
  if(headers)
    target_include_directories(${name}_layout SYSTEM PRIVATE "${headers}")
    target_compile_definitions(${name}_layout PRIVATE WITH_HEADERS)
  endif()
endfunction()

add_layout(rocm rocm_layout.cpp rocprofiler-sdk/rocprofiler.h TABLE
  SEARCH HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
add_layout(nccl nccl_layout.cpp plugin/nccl_profiler.h TABLE
  SEARCH HINTS ${NCCL_SOURCE} PATH_SUFFIXES src/include NO_DEFAULT_PATH)
add_layout(pti pti_layout.cpp pti/pti_callback.h TABLE SEARCH HINTS ${INTEL_INCLUDE})
add_layout(level_zero level_zero_layout.cpp level_zero/ze_api.h TABLE FROM scripts/install-headers
  SEARCH HINTS ${INTEL_INCLUDE} PATHS "${installed}")
add_layout(itt itt_layout.cpp ittnotify_config.h TABLE FROM scripts/install-headers
  SEARCH HINTS ${INTEL_INCLUDE} PATHS "${installed}")
# In ITT's source, the two headers lie in different folders.
target_include_directories(itt_layout SYSTEM PRIVATE ${INTEL_INCLUDE})

add_layout(opencl opencl_layout.cpp CL/cl_layer.h FROM "Debian's opencl-c-headers")
foreach(mpi mpich openmpi)
  add_layout(${mpi} mpi_layout.cpp mpi.h FROM "make develop"
    SEARCH PATHS "${PROJECT_SOURCE_DIR}/.venv/mpi/${mpi}/include" NO_DEFAULT_PATH)
endforeach()

# Only so that the linters know its flags: a test compiles it against PyTorch.
add_library(torch_layout OBJECT EXCLUDE_FROM_ALL torch_layout.cpp)
target_include_directories(torch_layout PRIVATE "${PROJECT_SOURCE_DIR}/cpp")
