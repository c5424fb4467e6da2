# What is installed beside the command, and the Debian package.
install(FILES culeak.1 DESTINATION share/man/man1)
install(FILES culeak.bash DESTINATION share/bash-completion/completions RENAME culeak)
install(FILES ../LICENSE DESTINATION share/doc/culeak RENAME copyright)
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/culeak OPTIONAL)
install(DIRECTORY ../docs DESTINATION share/doc/culeak)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The culeak project" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "leak checker for CUDA programs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Finds leaks of host memory, GPU memory and CUDA handles in one run of an\nunmodified program, and says whose they are and whether they grow.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_OUTPUT_CONFIG_FILE ${CMAKE_BINARY_DIR}/CPackConfig.cmake)
# Otherwise the builder's umask would decide who may use the package.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)
