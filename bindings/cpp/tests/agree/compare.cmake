# Runs PLAIN and REPLACED, which must both succeed and print the same. Only after "room for" may the
# second have a larger number.
cmake_minimum_required(VERSION 3.27)

foreach(program IN ITEMS PLAIN REPLACED)
  execute_process(COMMAND ${${program}} RESULT_VARIABLE status OUTPUT_VARIABLE output)
  message("${${program}} ended with ${status}:\n${output}")
  if(NOT status EQUAL 0 OR output STREQUAL "")
    message(FATAL_ERROR "It failed.")
  endif()
  string(REGEX MATCHALL "room for [0-9]+" rooms "${output}")
  string(REPLACE "room for " "" ${program}_rooms "${rooms}")
  string(REGEX REPLACE "room for [0-9]+" "" ${program}_rest "${output}")
endforeach()

if(NOT PLAIN_rest STREQUAL REPLACED_rest)
  message(FATAL_ERROR "They differ.")
endif()
foreach(room IN ZIP_LISTS PLAIN_rooms REPLACED_rooms)
  if(room_1 LESS room_0)
    message(FATAL_ERROR "The header leaves room for ${room_1} blocks, and not ${room_0}.")
  endif()
endforeach()
