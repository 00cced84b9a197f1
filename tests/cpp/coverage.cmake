# Fails if stowage.hpp lacks a call that takes a descriptor, or an owner for a thing that is destroyed.
#
#   cmake -DHEADERS=include/stowage -P tests/cpp/coverage.cmake
cmake_minimum_required(VERSION 3.18)

file(READ ${HEADERS}/stowage.hpp cpp)
file(GLOB headers ${HEADERS}/*.h)
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX MATCHALL
         "stow_result stow_[a-z_0-9]+\\([^();]*const (stow_[a-z_]*(desc|region)|VkSubmitInfo2?) \\*" calls "${text}")
  string(REGEX MATCHALL " stow_[a-z_]+_(destroy|release_cache)\\(" ends "${text}")
  list(APPEND found ${calls} ${ends})
endforeach()
list(TRANSFORM found REPLACE "^[a-z_]* stow_([a-z_0-9]+)\\(.*" "\\1")
list(FILTER found EXCLUDE REGEX "_versioned$")
if(NOT texture_create IN_LIST found OR NOT buffer_destroy IN_LIST found)
  message(FATAL_ERROR "The headers were not understood")
endif()

foreach(name ${found})
  if(NOT cpp MATCHES "STOW_CALL\\(${name}\\)|stow_${name}[(,>]")
    list(APPEND missing ${name})
  endif()
endforeach()
if(missing)
  message(FATAL_ERROR "Not in stowage.hpp: [${missing}]. For most, add a line of STOW_CALL.")
endif()
