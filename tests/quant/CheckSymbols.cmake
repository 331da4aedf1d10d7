# Fails if the kernel objects of one instruction set have code that the linker could give to the
# rest of the program, or that runs at start-up.
execute_process(COMMAND ${NM} --defined-only ${OBJECTS}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
if(NOT listing MATCHES "${ISA}8kKernels")
  message(FATAL_ERROR "the objects do not define the ${ISA} kernel set")
endif()
if(listing MATCHES "_GLOBAL__sub_I")
  message(FATAL_ERROR "the ${ISA} kernels have a static initialiser")
endif()
string(REGEX MATCHALL " [TW] [^\n]*" functions "${listing}")
# On macOS every name has one more underscore.
list(FILTER functions EXCLUDE REGEX "^ . _?_ZZ?NK?9quantmill[0-9]+${ISA}")
if(functions)
  list(JOIN functions "\n" lines)
  message(FATAL_ERROR "shared code outside quantmill::${ISA}:\n${lines}")
endif()
