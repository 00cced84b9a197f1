add_library(accel_scene STATIC scene.c)
target_link_libraries(accel_scene PUBLIC test_fixture)

foreach(name builds failure memory top_level)
  stowage_test(${name} LIBRARIES accel_scene test_fixture)
endforeach()
target_sources(accel_top_level_test PRIVATE mixed_frames.c)

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
set(examples ${PROJECT_SOURCE_DIR}/examples)
stowage_test(gpu LIBRARIES test_gpu_fixture LABELS driver)
target_sources(accel_gpu_test PRIVATE ${examples}/tracer.c)
target_include_directories(accel_gpu_test PRIVATE ${examples})
stowage_shaders(accel_gpu_test TARGET_ENV vulkan1.2 SOURCES
  ${examples}/shaders/trace.rchit ${examples}/shaders/trace.rgen ${examples}/shaders/trace.rint
  ${examples}/shaders/trace.rmiss)
