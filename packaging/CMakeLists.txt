# What `cmake --install` installs, and the .deb that `cpack` makes of it.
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
install(FILES feedfs@.service DESTINATION lib/systemd/system)

# These two have other places in Debian's own tree than below another prefix.
install(CODE "
  set(zsh site-functions)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    set(zsh vendor-completions)
    file(INSTALL \"${PROJECT_SOURCE_DIR}/python/feedfs\" \"${PROJECT_SOURCE_DIR}/python/feedfs.pth\"
         \"${PROJECT_SOURCE_DIR}/python/_feedfs_startup.py\" DESTINATION /usr/lib/python3/dist-packages
         PATTERN __pycache__ EXCLUDE)
  endif()
  file(INSTALL \"${CMAKE_CURRENT_SOURCE_DIR}/feedfs.zsh\" RENAME _feedfs
       DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/zsh/\${zsh}\")")

set(CPACK_GENERATOR DEB)
# The helpers are packages of their own, since libtorch brings in hundreds of others, and Arrow is large.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME feedfs)
set(CPACK_DEBIAN_TORCH_PACKAGE_NAME feedfs-torch)
set(CPACK_DEBIAN_TORCH_PACKAGE_DEPENDS "feedfs (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_TORCH_DESCRIPTION "Runs TorchScript models for 'feedfs embed'.")
set(CPACK_DEBIAN_ARROW_PACKAGE_NAME feedfs-arrow)
set(CPACK_DEBIAN_ARROW_PACKAGE_DEPENDS "feedfs (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_ARROW_DESCRIPTION "Reads Parquet and Arrow files for feedfs, with its own copy of Apache Arrow.")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PACKAGE_CONTACT "The feedfs project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "remote datasets as local directories, fast enough to train from")
set(CPACK_PACKAGE_DESCRIPTION "A read-only FUSE filesystem for datasets in object stores, on web servers and in\narchives. It fetches files before a data loader opens them.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "fuse3, ca-certificates")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
    WORLD_READ WORLD_EXECUTE)
include(CPack)
