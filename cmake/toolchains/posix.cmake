# As near to macOS as Linux can run: clang, libc++ and libomp. `scripts/install-toolchain posix`.
include(${CMAKE_CURRENT_LIST_DIR}/cache.cmake)
set(clang ${QUANTMILL_CACHE}/clang-18)
set(CMAKE_C_COMPILER ${clang}/bin/clang)
set(CMAKE_CXX_COMPILER ${clang}/bin/clang++)
set(CMAKE_CXX_FLAGS_INIT -stdlib=libc++)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -pthread -L${clang}/lib -Wl,-rpath,${clang}/lib")
endforeach()
