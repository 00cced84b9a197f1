include_guard(GLOBAL)
find_program(STOWAGE_GLSLANG NAMES glslangValidator glslang HINTS $ENV{VULKAN_SDK}/bin REQUIRED)

# stowage_shaders(TARGET [SPV] [TARGET_ENV vulkan1.0] SOURCES sky.vert ...) compiles GLSL for TARGET.
# Each source becomes a header, "sky.vert.h", that defines `static const uint32_t sky_vert[]`.
# With SPV it becomes the file sky.vert.spv instead, in the folder that the macro SHADER_DIR names.
function(stowage_shaders target)
  cmake_parse_arguments(SHADER "SPV" "TARGET_ENV" "SOURCES" ${ARGN})
  if(NOT SHADER_TARGET_ENV)
    set(SHADER_TARGET_ENV vulkan1.0)
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${target}_shaders)
  file(MAKE_DIRECTORY ${folder})

  foreach(source ${SHADER_SOURCES})
    get_filename_component(source ${source} ABSOLUTE)
    get_filename_component(name ${source} NAME)
    if(SHADER_SPV)
      set(output ${folder}/${name}.spv)
      set(as_text "")
    else()
      set(output ${folder}/${name}.inc)
      set(as_text -x)
      string(MAKE_C_IDENTIFIER ${name} array)
      file(CONFIGURE OUTPUT ${folder}/${name}.h CONTENT
           "#pragma once\n#include <stdint.h>\nstatic const uint32_t ${array}[] = {\n#include \"${name}.inc\"\n};\n")
    endif()
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${STOWAGE_GLSLANG} --quiet --target-env ${SHADER_TARGET_ENV} ${as_text}
              -I${PROJECT_SOURCE_DIR}/include --depfile ${output}.d -o ${output} ${source}
      DEPENDS ${source}
      DEPFILE ${output}.d
      COMMENT "Compiling ${name}"
      VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endforeach()

  if(SHADER_SPV)
    target_compile_definitions(${target} PUBLIC SHADER_DIR="${folder}")
  else()
    target_include_directories(${target} SYSTEM PUBLIC ${folder})
  endif()
endfunction()
