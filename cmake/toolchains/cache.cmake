# Where the scripts keep what they fetch: see scripts/common.sh.
if(DEFINED ENV{QUANTMILL_CACHE})
  set(QUANTMILL_CACHE $ENV{QUANTMILL_CACHE})
else()
  set(QUANTMILL_CACHE $ENV{HOME}/.cache/quantmill)
endif()
