# feedfs-torch as one file, for where pip has not installed it.
set(FEEDFS_TORCH "" CACHE STRING "The Python that runs feedfs-torch, and has torch; by default python3 on PATH")
set(interpreter "/usr/bin/env python3")
if(FEEDFS_TORCH)
  # A bare name, or a shim such as pyenv's, cannot be a script's interpreter.
  execute_process(COMMAND ${FEEDFS_TORCH} -c "import sys; print(sys.executable, end='')"
                  OUTPUT_VARIABLE interpreter RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "${FEEDFS_TORCH} is no Python; name one that has torch, as with: TORCH=python3 scripts/build")
  endif()
endif()
set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/feedfs-torch)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS feedfs/*.py)
add_custom_command(OUTPUT ${program} DEPENDS ${modules} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E rm -rf app
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/feedfs app/feedfs
  COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
  COMMAND ${FEEDFS_PYTHON} -m zipapp app --main feedfs._torch:main --python ${interpreter} --output ${program})
add_custom_target(feedfs-torch ALL DEPENDS ${program})
install(PROGRAMS ${program} TYPE BIN OPTIONAL)
