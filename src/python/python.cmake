# The agent puts lib/culeak/python on the interpreter's path.
file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*.py)
foreach(source ${python_sources})
  configure_file(${CMAKE_CURRENT_LIST_DIR}/${source} ${CMAKE_BINARY_DIR}/lib/culeak/python/${source} COPYONLY)
  get_filename_component(folder lib/culeak/python/${source} DIRECTORY)
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/${source} DESTINATION ${folder})
endforeach()
