# Frameworks find the vendor's two scripts by cutting msprof's path before the first "tools" or "toolkit". So the
# program lives in a tree of the vendor's shape, and bin/msprof is a link into it.
set(root ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/npuprof)
set_target_properties(msprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${root}/tools/profiler/bin)

foreach(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${root}/bin ${root}/toolkit/bin)
  file(MAKE_DIRECTORY ${folder})
  file(RELATIVE_PATH program ${folder} ${root}/tools/profiler/bin/msprof)
  file(CREATE_LINK ${program} ${folder}/msprof SYMBOLIC)
endforeach()

set(scripts ${root}/tools/profiler/profiler_tool/analysis)
configure_file(msprof.py ${scripts}/msprof/msprof.py COPYONLY)
configure_file(get_msprof_info.py ${scripts}/interface/get_msprof_info.py COPYONLY)
