# A program that uses Stowage. WAY is package, conan, components, subdirectory or fetch; the last two
# take the checkout's path or URL in FROM.
cmake_minimum_required(VERSION 3.21)
project(consumer VERSION 1 LANGUAGES C CXX)
enable_testing()

if(WAY STREQUAL package)
  find_package(stowage 0.1 REQUIRED) # What an older program asks for.
  find_package(stowage REQUIRED) # As a second part of a large project would.
elseif(WAY STREQUAL conan)
  find_package(stowage 0.2 REQUIRED)
  find_package(Vulkan REQUIRED)
  add_executable(c main.c real_device.c)
  target_link_libraries(c PRIVATE stowage::stowage Vulkan::Vulkan)
  return()
elseif(WAY STREQUAL components)
  find_package(stowage REQUIRED COMPONENTS sim texture_files vma)
elseif(WAY STREQUAL subdirectory)
  find_package(Vulkan REQUIRED)
  add_subdirectory(${FROM} stowage)
  if(DEFINED STOWAGE_VULKAN_INCLUDE_DIR)
    message(FATAL_ERROR "Stowage looked for headers of its own, despite Vulkan::Headers")
  endif()
elseif(WAY STREQUAL fetch)
  include(FetchContent)
  FetchContent_Declare(stowage GIT_REPOSITORY ${FROM} GIT_TAG ${COMMIT})
  FetchContent_MakeAvailable(stowage)
endif()

get_cmake_property(settings CACHE_VARIABLES)
list(FILTER settings INCLUDE REGEX
     "^(STOWAGE_(JANSSON|STB|GLSLANG)|JANSSON|CMOCKA|PKG_CONFIG|CPACK|CMAKE_INSTALL_LIBDIR|BUILD_)")
if(settings AND NOT WAY STREQUAL components OR CMAKE_BUILD_TYPE)
  message(FATAL_ERROR "The core alone should not set these: ${settings} ${CMAKE_BUILD_TYPE}")
endif()

function(program name library)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

find_package(Vulkan REQUIRED)
if(WAY STREQUAL components)
  program(simulated "stowage::stowage;stowage::sim" main.c simulated_device.c)
  program(texture stowage::texture_files texture.c)
  program(vma "stowage::vma;stowage::sim" vma.c simulated_device.c)
  target_include_directories(vma PRIVATE ${VMA_FOLDER})
  program(vma_shared "stowage::vma_shared;Vulkan::Vulkan" vma.c real_device.c)
  target_include_directories(vma_shared PRIVATE ${VMA_FOLDER})
  return()
endif()

program(c "stowage::stowage;Vulkan::Vulkan" main.c real_device.c)
program(cpp "stowage::stowage;Vulkan::Vulkan" main.cpp real_device.c)
program(shared "stowage::shared;Vulkan::Vulkan" main.c real_device.c)

# With no loader to link and no prototypes.
find_file(VOLK_SOURCE volk.c REQUIRED)
program(volk "stowage::stowage;${CMAKE_DL_LIBS}" main.c real_device.c ${VOLK_SOURCE})
target_compile_definitions(volk PRIVATE VK_NO_PROTOTYPES)
