include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)

add_executable(stowage_soak
  chains.c accels.c beside.c churn.c commands.c compiler.c copies.c device.c dice.c draws.c episode.c external.c folder.c frames.c
  images.c inspect.c item.c layouts.c lifetime.c lookups.c main.c mapped.c meshes.c options.c own.c patch.c
  pieces.c pipelines.c pooled.c presents.c sabotage.c side_queue.c tables.c trace.c transfers.c transients.c uses.c verdict.c weather.c worker.c)
stowage_shaders(stowage_soak SOURCES
  ../pipeline/shaders/flat.frag ../pipeline/shaders/flat.vert ../pipeline/shaders/sum.comp)
set_target_properties(stowage_soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(stowage_soak PRIVATE ..)
target_link_libraries(stowage_soak PRIVATE stowage_gpu stowage_sim)

# The soak always checks assertions. Where the library has none, it brings a core of its own, whose
# objects define every symbol first, so that the archives give none.
if(STOWAGE_ASSERTIONS OR CMAKE_BUILD_TYPE STREQUAL Debug)
  target_link_libraries(stowage_soak PRIVATE stowage_base)
else()
  file(GLOB_RECURSE core CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
  add_library(soak_core OBJECT ${core})
  # The library's own commands serve clang-tidy, which misreads a file that it gets twice.
  set_target_properties(soak_core PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(soak_core PUBLIC STW_ASSERTIONS)
  target_include_directories(soak_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(soak_core SYSTEM PRIVATE ${STOWAGE_XXHASH_INCLUDE_DIR})
  target_link_libraries(soak_core PRIVATE stowage_headers)
  if(NOT MSVC)
    target_compile_options(soak_core PRIVATE -O1 -g1)
  endif()
  target_link_libraries(stowage_soak PRIVATE soak_core)
endif()

add_test(NAME soak.coverage COMMAND ${CMAKE_COMMAND} -DHEADERS=${PROJECT_SOURCE_DIR}/include/stowage
                                    -P ${CMAKE_CURRENT_SOURCE_DIR}/coverage.cmake)

function(soak_test name)
  add_test(NAME soak.${name} COMMAND stowage_soak ${ARGN})
  set_tests_properties(soak.${name} PROPERTIES TIMEOUT 300)
endfunction()

foreach(profile discrete rebar limit-4096 unified mobile)
  soak_test(${profile} --profile ${profile} --threads 3 --operations 150000)
endforeach()
soak_test(creep --episodes 1 --threads 1 --operations 200000)
soak_test(gpu --device gpu --validation --threads 3 --episodes 5 --operations 40000)
set_tests_properties(soak.gpu PROPERTIES LABELS driver)

# Each passes only if the soak fails, and for this reason.
function(planted_test fault profile reason)
  soak_test(planted_${fault} --plant ${fault} --profile ${profile} --threads 1)
  set_tests_properties(soak.planted_${fault} PROPERTIES PASS_REGULAR_EXPRESSION "FAILED: ${reason}")
endfunction()

planted_test(barrier discrete "violation: ([A-Z]+_AFTER_[A-Z]+|HOST_READ)")
planted_test(flush mobile "(violation: UNFLUSHED_WRITE|wrong byte|the address table has a wrong)")
planted_test(early-free discrete
  "(violation: (DESTROYED_IN_USE|DESCRIPTOR_IN_USE|USES_DESTROYED|UNKNOWN_HANDLE)|wrong byte)")
planted_test(copy discrete "wrong byte")
planted_test(creep discrete "creep")
