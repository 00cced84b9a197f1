# The code in the manual is compiled, against the names that it takes for granted.
find_program(AWK awk REQUIRED)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
# The tutorial is one whole program, which .ci/steps/packages builds and runs as that page says.
list(FILTER pages EXCLUDE REGEX "tutorial[^/]*$")
if(NOT TARGET stowage_vma)
  list(FILTER pages EXCLUDE REGEX "vma[^/]*$")
endif()

add_library(docs_code OBJECT)
foreach(page ${pages})
  get_filename_component(name ${page} NAME_WE)
  string(MAKE_C_IDENTIFIER "PAGE_${name}" macro)
  string(TOUPPER ${macro} macro)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
  add_custom_command(OUTPUT ${source} DEPENDS ${page} extract.awk VERBATIM
    COMMAND ${AWK} -v language=c -f ${CMAKE_CURRENT_SOURCE_DIR}/extract.awk ${page} > ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS ${macro})
  target_sources(docs_code PRIVATE ${source})
endforeach()
target_include_directories(docs_code PRIVATE ..)
target_link_libraries(docs_code PRIVATE stowage stowage_sim stowage_texture_files
                                        $<TARGET_NAME_IF_EXISTS:stowage_vma>)
target_compile_options(docs_code PRIVATE -Werror -Wno-shadow -Wno-unused -Wno-unused-parameter
                       -Wno-missing-prototypes -Wno-missing-field-initializers)
