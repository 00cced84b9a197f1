# It has no installed manifest: `stowage record` writes one for each run.
add_library(stowage_layer MODULE dispatch.c hooks.c sender.c uses.c)
target_include_directories(stowage_layer PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(stowage_layer PRIVATE stowage_headers Threads::Threads)
set_target_properties(stowage_layer PROPERTIES OUTPUT_NAME VkLayer_stowage_record
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS stowage_layer LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/stowage)

# The tool looks for the layer relative to itself, so an installed tree can be moved.
file(RELATIVE_PATH layer_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/stowage)
target_compile_definitions(stowage_record PRIVATE
  STOWAGE_LAYER_FILE="$<TARGET_FILE_NAME:stowage_layer>"
  STOWAGE_LAYER_FOLDER="${layer_folder}")
add_dependencies(stowage_cli stowage_layer)
