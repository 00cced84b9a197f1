# Fails if the headers have a function that takes a context, a stow_pipelines or a writer, and that
# is not among the soak's operations. The soak itself fails if one of those does not come up.
#
#   cmake -DHEADERS=include/stowage -P tests/soak/coverage.cmake
cmake_minimum_required(VERSION 3.18)

# Each is half of an inline function that the soak calls.
set(exceptions create_versioned pipelines_create_versioned writer_reserve_slowly writer_try)

file(READ ${CMAKE_CURRENT_LIST_DIR}/verdict.h verdict)
string(REGEX MATCH "#define OPERATIONS.*#define EVENTS" operations "${verdict}")
string(REGEX MATCHALL "X\\([a-z_0-9]+\\)" operations "${operations}")
list(TRANSFORM operations REPLACE "X\\((.*)\\)" "\\1")

file(GLOB headers ${HEADERS}/*.h)
foreach(header ${headers})
  file(READ ${header} text)
  string(REGEX MATCHALL
         "[ *\n]stow_[a-z_0-9]+\\([^();]*stow_(context|pipelines|writer) \\*" found "${text}")
  list(TRANSFORM found REPLACE "^.stow_([a-z_0-9]+)\\(.*" "\\1")
  list(APPEND public ${found})
endforeach()

set(missing ${public})
list(REMOVE_ITEM missing ${operations} ${exceptions})
# This also shows that the headers were understood.
set(unknown ${operations} ${exceptions})
list(REMOVE_ITEM unknown ${public})
if(missing OR unknown)
  message(FATAL_ERROR "Not called by the soak: [${missing}]. Not in the headers: [${unknown}].")
endif()
