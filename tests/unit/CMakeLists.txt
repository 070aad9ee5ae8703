find_path(DOCTEST_INCLUDE doctest/doctest.h)
if(NOT DOCTEST_INCLUDE)
  if("$ENV{CI}")
    message(SEND_ERROR "The unit tests need doctest")
  endif()
  message(STATUS "The unit tests are left out, as doctest is not installed")
  return()
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${unit_sources})
# The library's own object code, since it hides most of its symbols. There is no Tracer in this.
target_link_libraries(unit_tests PRIVATE otel_gpu_base otel_gpu_model otel_gpu_aggregate otel_gpu_otlp)
target_include_directories(unit_tests PRIVATE ../../cpp)
target_include_directories(unit_tests SYSTEM PRIVATE "${DOCTEST_INCLUDE}")
target_link_libraries(unit_tests PRIVATE warnings Threads::Threads ${CMAKE_DL_LIBS})
# Optimising the tests' own code fully takes far longer than running it.
target_compile_options(unit_tests PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(unit_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
