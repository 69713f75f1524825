# Shell completions, written by the program itself and installed where the shells look.

add_custom_command(TARGET provision POST_BUILD
  COMMAND provision completions bash > ${CMAKE_BINARY_DIR}/provision.bash
  COMMAND provision completions zsh > ${CMAKE_BINARY_DIR}/provision.zsh)
install(FILES ${CMAKE_BINARY_DIR}/provision.bash RENAME provision
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${CMAKE_BINARY_DIR}/provision.zsh RENAME _provision
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
