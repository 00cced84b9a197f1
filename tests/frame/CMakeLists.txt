foreach(name failure handover heap thread)
  stowage_test(${name} LIBRARIES test_fixture)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(gpu LIBRARIES test_gpu_fixture LABELS driver)
stowage_shaders(frame_gpu_test SOURCES shaders/gather.comp)

add_library(frame_loop STATIC loop.c)
target_link_libraries(frame_loop PUBLIC test_fixture)
stowage_test(loop LIBRARIES frame_loop)
stowage_test(loop_gpu LIBRARIES frame_loop test_gpu_fixture LABELS driver)
