# Builds with the compiler and libraries that set-up got from conda-forge, against glibc 2.28 and nothing of the host's.
file(REAL_PATH ${CMAKE_CURRENT_LIST_DIR}/../../build-conda ALLOT_CONDA)
cmake_host_system_information(RESULT processor QUERY OS_PLATFORM)
set(CMAKE_CXX_COMPILER ${ALLOT_CONDA}/bin/${processor}-conda-linux-gnu-g++)
set(CMAKE_PREFIX_PATH ${ALLOT_CONDA})
set(CMAKE_FIND_ROOT_PATH ${ALLOT_CONDA})
foreach(kind PROGRAM LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
