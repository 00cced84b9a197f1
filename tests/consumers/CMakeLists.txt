# .ci/steps/packages builds and runs these outside the checkout. Here they only meet the warnings
# and the linter.
enable_language(CXX)
add_library(consumer_sources OBJECT app/main.c app/main.cpp app/real_device.c
                                    app/simulated_device.c app/texture.c)
target_link_libraries(consumer_sources PRIVATE stowage stowage_sim stowage_texture_files)
if(TARGET stowage_vma)
  target_sources(consumer_sources PRIVATE app/vma.c)
  target_link_libraries(consumer_sources PRIVATE stowage_vma)
endif()
