# shellcheck shell=bash
# Every dependency, as Debian and Ubuntu name it, and the way to install those that are missing.

declare -A PACKAGES_FOR=(
    [build]="build-essential meson ninja-build pkg-config libfuse3-dev fuse3 libpq-dev libsqlite3-dev
             libzstd-dev libglib2.0-dev libssh2-1-dev libcurl4-openssl-dev libmariadb-dev unixodbc-dev
             libmongoc-dev scdoc"
    [package]="dpkg-dev"
    [quickstart]="sqlite3"
    [test]="postgresql sqlite3 zstd python3 python3-pytest python3-pytest-timeout python3-pytest-xdist
            python3-psycopg2 busybox cpio git jq libarchive-tools openssh-client openssh-server rsync vim zip
            openssl time curl openapi-specification python3-jsonschema python3-pymysql python3-pymongo
            bash-completion man-db"
    [servers]="libcap2 libwrap0 munge slurm-client slurmctld slurmd mariadb-server-core mariadb-client
               odbc-postgresql odbc-mariadb libsqliteodbc"
    [data_tools]="r-base-core r-cran-readr r-cran-data.table nodejs perl unzip"
    [lint]="clang-format clang-tidy shellcheck black flake8 mypy python3-pytest"
    [bench]="postgresql sqlite3 time python3 openssh-client openssh-server miller mariadb-server-core
             mariadb-client"
)

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null
}

# Usage: install_packages PURPOSE...
install_packages() {
    local purpose package missing=() as_root=()

    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu: assuming that the likes of scripts/lib/packages.sh are installed."
        return
    fi

    for purpose in "$@"; do
        for package in ${PACKAGES_FOR[$purpose]}; do
            is_installed "$package" || missing+=("$package")
        done
    done
    ((${#missing[@]} > 0)) || return 0

    echo "Installing missing packages with apt-get: ${missing[*]}"
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

# Usage: unpack_package NAME FOLDER
unpack_package() {
    echo "Unpacking $1 into $2"
    (cd "$2" && apt-get download -qq "$1" && dpkg-deb --extract "$1"_*.deb . && rm "$1"_*.deb)
}

# Usage: install_servers FOLDER. These go in the folder, and not on the system.
install_servers() {
    local name
    install_packages servers
    mkdir -p "$1"
    # Installing these would start servers for the whole network.
    for name in vsftpd nginx; do
        [[ -x $1/usr/sbin/$name ]] || unpack_package "$name" "$1" || return
    done
    [[ -x $1/conda/bin/rclone ]] || install_from_conda "$1/conda" 'rclone>=1.70' || return
    [[ -x $1/mongo/bin/mongod ]] || install_from_conda "$1/mongo" 'mongodb>=7'
}

# Usage: install_data_tools FOLDER. Those from conda-forge go in the folder.
install_data_tools() {
    install_packages data_tools
    [[ -x $1/analysis/bin/pyspark ]] || install_from_conda "$1/analysis" python=3.12 'pyspark>=4' openjdk=17 \
        dask-core pandas polars pyarrow duckdb-cli
}

# Usage: install_from_conda FOLDER PACKAGE...
install_from_conda() {
    if ! command -v micromamba >/dev/null; then
        echo "The tests take ${*:2} from conda-forge: install micromamba, and run this again." >&2
        return 1
    fi
    echo "Installing ${*:2} from conda-forge into $1"
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
}
