# Built only by the script `run` beside this file, which chooses the compiler and the sanitizers.
function(allot_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${CMAKE_SOURCE_DIR}/)
  add_executable(fuzz_${name} ${name}.cpp no_outside_world.cpp ${ARGN})
  set_target_properties(fuzz_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(fuzz_${name} PRIVATE allot_schema)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -Wl,--wrap=fork,--wrap=open,--wrap=glob)
endfunction()

# The rest of tools/ takes minutes to build, so the readers are named one by one.
file(GLOB submit_file_reader RELATIVE ${CMAKE_SOURCE_DIR} ${CMAKE_SOURCE_DIR}/tools/submit_file/*.cpp)
list(REMOVE_ITEM submit_file_reader tools/submit_file/submit_command.cpp)

allot_fuzzer(expression)
allot_fuzzer(frames schema/net/frame_reader.cpp schema/net/repeats.cpp)
target_link_libraries(fuzz_frames PRIVATE OpenSSL::Crypto)
allot_fuzzer(configuration)
allot_fuzzer(submit_file ${submit_file_reader})
allot_fuzzer(dag_file tools/condor/dag_file.cpp)
allot_fuzzer(item_table tools/submit_file/item_table.cpp)
foreach(name configuration submit_file item_table dag_file)
  target_link_libraries(fuzz_${name} PRIVATE allot_config)
endforeach()
