foreach(name failure handover heap thread)
  stowage_test(${name} LIBRARIES engine_on_sim)
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/Shaders.cmake)
stowage_test(gpu LIBRARIES engine_on_gpu LABELS driver)
stowage_shaders(frame_gpu_test SOURCES shaders/gather.comp)
