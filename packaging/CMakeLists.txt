# What `cmake --install` installs.
include(GNUInstallDirs)

install(TARGETS feedfs)
# The command writes its own man page.
install(CODE "execute_process(COMMAND \"$<TARGET_FILE:feedfs>\" __manual COMMAND gzip -9n
  OUTPUT_FILE \"${CMAKE_CURRENT_BINARY_DIR}/feedfs.1.gz\" COMMAND_ERROR_IS_FATAL ANY)")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/feedfs.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
install(FILES ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
install(FILES feedfs.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME feedfs)
install(FILES feedfs.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES feedfs.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _feedfs)
install(FILES feedfs@.service DESTINATION lib/systemd/system)
