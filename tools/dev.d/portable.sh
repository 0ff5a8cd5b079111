# shellcheck shell=bash
# Builds for old hosts and for Arm: against glibc 2.28, with every other library linked in.

OLDEST_GLIBC=2.28
PORTABLE_LIBRARIES=(libjansson-dev libcsv-dev libzstd-dev libsqlite3-dev libdeflate-dev libprotobuf-c-dev
    libcmocka-dev libcmocka0)

debian_name() {
    case $1 in
    x86_64) echo amd64 ;;
    aarch64) echo arm64 ;;
    *) die "unknown architecture $1: expected x86_64 or aarch64" ;;
    esac
}

sysroot_of() {
    local prefix
    prefix=$(conda_prefix "sysroot_linux-${1/x86_64/64}=$OLDEST_GLIBC") || exit
    echo "$prefix/$1-conda-linux-gnu/sysroot"
}

# Unpacks Debian's libraries for an architecture, and prints where. The system's package lists stay as they are.
libraries_of() {
    local name folder package
    name=$(debian_name "$1") || exit
    # The checksum makes a change of the list fetch them anew.
    folder=$CACHE/libraries-$1-$(cksum <<<"${PORTABLE_LIBRARIES[*]}" | cut -d ' ' -f 1)
    if [[ ! -d $folder ]]; then
        local work=$folder.partial
        local apt=(apt-get -qq -o "APT::Architecture=$name" -o "APT::Architectures=$name" -o "Dir::Cache=$work"
            -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null)
        rm -rf "$work"
        mkdir -p "$work/lists/partial"
        (cd "$work" && "${apt[@]}" update && "${apt[@]}" download "${PORTABLE_LIBRARIES[@]}") >&2 ||
            die "cannot download the $name libraries"
        for package in "$work"/*.deb; do
            dpkg-deb -x "$package" "$work/root" || die "cannot unpack $package"
        done
        mv "$work/root" "$folder"
        rm -rf "$work"
    fi
    echo "$folder"
}

build_portable() {
    local machine=$1 sysroot libraries
    need "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
    [[ $machine == "$(uname -m)" ]] || need "gcc-${machine/_/-}-linux-gnu" qemu-user-static
    libraries=$(libraries_of "$machine")
    sysroot=$(sysroot_of "$machine")
    configure "build/$machine" --toolchain cmake/portable_toolchain.cmake -DCMAKE_BUILD_TYPE=Release \
        "-DCMAKE_C_FLAGS_RELEASE=-O2 -DNDEBUG" -DNPUPROF_MACHINE="$machine" -DNPUPROF_SYSROOT="$sysroot" \
        -DNPUPROF_LIBRARIES="$libraries"
    cmake --build "build/$machine"
}

test_arm() {
    build
    build_portable aarch64
    NPUPROF_SYSROOT=$(sysroot_of aarch64) "$PYTHON" -B tests/arm/emulate.py build/aarch64 "${ONLY:-.}"
}

release() {
    need python3-pip python3-venv
    (($#)) || set -- x86_64 aarch64
    local machine folder
    for machine in "$@"; do
        build_portable "$machine"
        folder=$PWD/build/release/$machine
        rm -rf "$folder"
        cpack --config "build/$machine/CPackConfig.cmake" -G TGZ -B "$folder"
        rm -r "$folder/_CPack_Packages"
        cp "build/$machine/standalone/npuprof" "$folder"
        "$PYTHON" -B tools/package/backend.py "build/$machine" "$folder" "manylinux_${OLDEST_GLIBC/./_}_$machine"
        NPUPROF_RELEASE=$folder NPUPROF_SYSROOT=$(sysroot_of "$machine") \
            "$PYTHON" -B -m pytest -q -p no:cacheprovider tests/install/release.py
    done
}
