include(CheckIPOSupported)
check_ipo_supported(RESULT can_link_time_optimise)

# add_layer(FOLDER USES...) makes the target otel_gpu_<name of FOLDER> of the sources in FOLDER.
#
# cpp/ itself is on no include path. Each layer's headers are reached through a link in a folder of
# its own, which only those that use the layer are given. So an include of a layer that is not among
# USES, or among theirs, does not compile.
function(add_layer folder)
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  list(FILTER files EXCLUDE REGEX /tool_library/)
  add_layer_of_files(${name} ${folder} "${files}" ${ARGN})
endfunction()

function(add_layer_of_files name headers files)
  set(include_folder "${PROJECT_BINARY_DIR}/layers/${name}")
  get_filename_component(parent "${include_folder}/${headers}" DIRECTORY)
  file(MAKE_DIRECTORY "${parent}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${headers}" "${include_folder}/${headers}" SYMBOLIC)

  add_library(otel_gpu_${name} OBJECT ${files})
  target_include_directories(otel_gpu_${name} PUBLIC "${include_folder}")
  list(TRANSFORM ARGN PREPEND otel_gpu_ OUTPUT_VARIABLE used)
  target_link_libraries(otel_gpu_${name} PUBLIC ${used} PRIVATE warnings)
  set_target_properties(otel_gpu_${name} PROPERTIES LINKER_LANGUAGE CXX)
  set_property(DIRECTORY APPEND PROPERTY LAYERS otel_gpu_${name})
endfunction()

add_layer(base)
add_layer(model base)
add_layer(capture model)
add_layer(aggregate capture)
add_layer(counters aggregate)
add_layer(sources/common capture)
add_layer(sources/nccl common)
set(vendors cuda mpi nvtx opencl rocm xpu)
foreach(vendor ${vendors})
  add_layer(sources/${vendor} counters nccl)
endforeach()
add_layer_of_files(sources sources/vendors.h sources/vendors.cpp ${vendors})
add_layer(otlp aggregate)
add_layer(recording otlp)
add_layer(replay recording)
add_layer(lifecycle sources recording)
get_property(tracer_layers DIRECTORY PROPERTY LAYERS)
add_layer(python lifecycle replay)
add_layer(pytorch python)

foreach(user cuda nvtx sources)
  target_link_libraries(otel_gpu_${user} PRIVATE cupti_headers)
endforeach()
foreach(user otlp recording replay lifecycle)
  target_compile_definitions(otel_gpu_${user} PRIVATE OTEL_GPU_VERSION="${SKBUILD_PROJECT_VERSION}")
endforeach()
target_include_directories(otel_gpu_lifecycle PRIVATE ../otel_gpu/include)

# The tracer: a plain library with no Python in it, which the vendors' runtimes load.
add_library(otel_gpu SHARED)
# Before glibc 2.34 timers are in librt. A symbol that is left undefined has no version, and a later
# glibc would give it its oldest, which has another ABI.
target_link_libraries(otel_gpu PRIVATE ${tracer_layers} Threads::Threads rt ${CMAKE_DL_LIBS})
target_link_options(otel_gpu PRIVATE -Wl,--no-undefined)
set_target_properties(otel_gpu ${tracer_layers} PROPERTIES
                      INTERPROCEDURAL_OPTIMIZATION_RELEASE ${can_link_time_optimise})
# The environment's lib folder, where Intel's packages put their libraries.
set_target_properties(otel_gpu PROPERTIES INSTALL_RPATH "$ORIGIN/../../..")
target_link_options(otel_gpu PRIVATE -Wl,--enable-new-dtags)
# Drivers hold pointers into it until the process is gone.
target_link_options(otel_gpu PRIVATE -Wl,-z,nodelete -Wl,-z,now)

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS module.cpp)
get_target_property(nanobind_libraries _native LINK_LIBRARIES)
foreach(layer otel_gpu_python otel_gpu_pytorch)
  target_link_libraries(${layer} PRIVATE ${nanobind_libraries})
  target_compile_options(${layer} PRIVATE $<TARGET_PROPERTY:_native,COMPILE_OPTIONS>)
  target_compile_definitions(${layer} PRIVATE $<TARGET_PROPERTY:_native,COMPILE_DEFINITIONS>)
endforeach()
target_link_libraries(_native PRIVATE otel_gpu_python otel_gpu_pytorch otel_gpu warnings
                      Threads::Threads ${CMAKE_DL_LIBS})

add_library(rocm_tool MODULE sources/rocm/tool_library/rocprofiler.cpp)
target_include_directories(rocm_tool PRIVATE $<TARGET_PROPERTY:otel_gpu_rocm,INCLUDE_DIRECTORIES>)
target_link_libraries(rocm_tool PRIVATE otel_gpu warnings)
set_target_properties(rocm_tool PROPERTIES OUTPUT_NAME otel_gpu_rocm)

set(exported_symbols "${CMAKE_CURRENT_SOURCE_DIR}/exported_symbols.map")
foreach(library otel_gpu rocm_tool _native)
  target_link_options(${library} PRIVATE "-Wl,--version-script=${exported_symbols}")
  set_property(TARGET ${library} APPEND PROPERTY LINK_DEPENDS "${exported_symbols}")
  if(OTEL_GPU_STATIC_LIBSTDCXX)
    # libgcc stays shared, as a process must have only one unwinder.
    target_link_options(${library} PRIVATE -static-libstdc++ -Wl,--exclude-libs,libstdc++.a -Wl,--gc-sections)
  endif()
endforeach()

set_target_properties(_native rocm_tool PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS otel_gpu rocm_tool _native LIBRARY DESTINATION otel_gpu)
