set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
endif()

if(CMAKE_C_COMPILER_ID STREQUAL MSVC AND MSVC_VERSION LESS 1935)
  message(FATAL_ERROR "Stowage needs C11 atomics: use Visual Studio 2022 17.5 or later, or clang-cl")
endif()

if(MSVC)
  # C4324 reports padding that an alignment asked for. clang-cl has atomics without the switch.
  add_compile_options(/W4 /wd4324 /utf-8 $<$<COMPILE_LANG_AND_ID:C,MSVC>:/experimental:c11atomics>
                      $<$<BOOL:${STOWAGE_WERROR}>:/WX>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
else()
  add_compile_options(
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla
    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
    # Enumerators are this project's integer constants, which newer Clangs would keep from doubles.
    $<$<COMPILE_LANG_AND_ID:C,Clang,AppleClang>:-Wno-enum-float-conversion>
    $<$<BOOL:${STOWAGE_WERROR}>:-Werror>)
endif()

if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
endif()

add_compile_definitions($<$<OR:$<BOOL:${STOWAGE_ASSERTIONS}>,$<CONFIG:Debug>>:STW_ASSERTIONS>)

if(STOWAGE_SANITIZE)
  add_compile_options(-fsanitize=${STOWAGE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STOWAGE_SANITIZE})
endif()
