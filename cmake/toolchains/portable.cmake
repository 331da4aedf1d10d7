# Linux x86-64 with glibc 2.28 or later, and no other library: `scripts/install-toolchain portable`.
include(${CMAKE_CURRENT_LIST_DIR}/cache.cmake)
set(CMAKE_C_COMPILER ${QUANTMILL_CACHE}/manylinux/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${QUANTMILL_CACHE}/manylinux/bin/x86_64-conda-linux-gnu-g++)

foreach(kind EXE SHARED MODULE)
  # A process may have other copies of these libraries, so ours keep their names to themselves.
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL")
endforeach()
set(OpenMP_CXX_FLAGS -fopenmp)
set(OpenMP_CXX_LIB_NAMES gomp dl pthread)
# Only programs can link the archive. The Python module gets a copy of the library from auditwheel.
set(OpenMP_gomp_LIBRARY $<IF:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>,-l:libgomp.a,-lgomp>)
set(OpenMP_dl_LIBRARY dl)
set(OpenMP_pthread_LIBRARY pthread)

set(QUANTMILL_RUNTIME_LICENSES
  ${QUANTMILL_CACHE}/manylinux/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION)
