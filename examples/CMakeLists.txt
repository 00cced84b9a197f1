include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)

# stowage_example(NAME [LIBRARY...]) builds NAME.c, and runs it as the test examples.NAME.
function(stowage_example name)
  add_executable(example_${name} ${name}.c)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE ${ARGN} stowage_gpu)
  if(STOWAGE_TESTS)
    add_test(NAME examples.${name} COMMAND example_${name} --validate)
    set_tests_properties(examples.${name} PROPERTIES LABELS driver TIMEOUT 300
                         ENVIRONMENT STOWAGE_PIPELINE_CACHE_DIR=off)
  endif()
endfunction()

stowage_example(allocator)
stowage_example(compute)
stowage_shaders(example_compute SOURCES shaders/square.comp)
stowage_example(fence_engine)
stowage_example(game_caps)
stowage_example(textured_quad)
stowage_shaders(example_textured_quad SOURCES shaders/quad.frag shaders/quad.vert)

if(STOWAGE_TESTS)
  add_subdirectory(overlay)
endif()
