# Cross-compiles for macOS on Apple silicon, only to see that it builds: on a Mac, use the `release`
# preset. `scripts/install-toolchain macos`.
include(${CMAKE_CURRENT_LIST_DIR}/cache.cmake)
set(clang ${QUANTMILL_CACHE}/clang-18/bin)
set(mac_libraries ${QUANTMILL_CACHE}/macos-libraries)

set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 22)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_OSX_SYSROOT ${QUANTMILL_CACHE}/macos-sdk CACHE PATH "")
set(CMAKE_C_COMPILER ${clang}/clang)
set(CMAKE_CXX_COMPILER ${clang}/clang++)
set(CMAKE_C_COMPILER_TARGET arm64-apple-macos13)
set(CMAKE_CXX_COMPILER_TARGET arm64-apple-macos13)
set(CMAKE_AR ${clang}/llvm-ar CACHE FILEPATH "")
set(CMAKE_NM ${clang}/llvm-nm CACHE FILEPATH "")
set(CMAKE_RANLIB ${clang}/llvm-ranlib CACHE FILEPATH "")
set(CMAKE_INSTALL_NAME_TOOL ${clang}/llvm-install-name-tool CACHE FILEPATH "")

set(CMAKE_CXX_FLAGS_INIT "-nostdinc++ -cxx-isystem ${CMAKE_OSX_SYSROOT}/usr/include/c++/v1")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-fuse-ld=lld -L${mac_libraries}/lib")
endforeach()

# As with Apple's clang and Homebrew's libomp.
set(OpenMP_CXX_FLAGS "-Xclang -fopenmp")
set(OpenMP_CXX_LIB_NAMES omp)
set(OpenMP_omp_LIBRARY ${mac_libraries}/lib/libomp.dylib)
set(OPENSSL_ROOT_DIR ${mac_libraries})
# Homebrew's libraries are years newer than Debian's.
set(QUANTMILL_NEWER_HEADERS ${QUANTMILL_CACHE}/newer-headers/include)
