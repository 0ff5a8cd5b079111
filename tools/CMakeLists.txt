add_subdirectory(cli)
add_subdirectory(msprof)
add_subdirectory(sim)
add_subdirectory(package)
