# Writes data/codebooks/*.txt as the arrays of one header: iq2_xxs.txt becomes kIq2Xxs.
function(quantmill_write_codebooks header)
  file(GLOB books ${PROJECT_SOURCE_DIR}/data/codebooks/*.txt)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${books})
  set(arrays "")
  foreach(book IN LISTS books)
    cmake_path(GET book STEM stem)
    string(REPLACE "_" ";" words ${stem})
    set(name k)
    foreach(word IN LISTS words)
      string(SUBSTRING ${word} 0 1 initial)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND name ${initial}${rest})
    endforeach()
    file(STRINGS ${book} entries REGEX "^[-0-9 ]+$")
    list(JOIN entries ",\n" values)
    string(REPLACE " " "," values "${values}")
    string(APPEND arrays "alignas(64) inline constexpr std::int8_t ${name}[] = {\n${values}};\n")
  endforeach()
  file(CONFIGURE OUTPUT ${header} @ONLY CONTENT "#pragma once
#include <cstdint>
namespace quantmill::codebooks {
@arrays@}
")
endfunction()
