# shellcheck shell=bash
# Completes spoolfs. Flags, keys and values are read from --help, so they are those of the installed program.

# Usage: _spoolfs_flags PROGRAM COMMAND. Prints a line for each, such as "--state DIR".
_spoolfs_flags() {
    "$1" --help | sed -nE "/^Options of (.* )?$2[ :]/,/^\$/ s/^  (-., )?(--[a-z-]+( [A-Z]+)?).*/\\2/p"
    echo --help
}

# Usage: _spoolfs_keys PROGRAM all|defaults. Prints a line for each, such as "header=auto|yes|no".
_spoolfs_keys() {
    local unfit=
    [[ $2 == all ]] || unfit='/^(What is read|Keys for jobs only):/,/^$/d; /^  pushdown=/d; s/\|changes$//'
    "$1" --help | sed -nE -e "$unfit" -e 's/^  ([a-z_]+=|[a-z]+\.)/\1/p'
}

# Usage: _spoolfs_sources WORD... Prints the names in the config file that the words choose.
_spoolfs_sources() {
    local config=${XDG_CONFIG_HOME:-$HOME/.config}/spoolfs/config
    while (($# > 0)); do
        [[ $1 != --config ]] || config=${2:-}
        [[ $1 != --config=* ]] || config=${1#*=}
        shift
    done
    sed -nE 's/^\[source (.+)\]\s*$/\1/p' "${config/#\~/$HOME}" 2>/dev/null
}

# Adds the lines of its input that start with $cur. Unlike compgen -W, this expands nothing in them.
_spoolfs_offer() {
    local line
    while IFS= read -r line; do
        [[ $line != "$cur"* ]] || COMPREPLY+=("$line")
    done
}

# Usage: _spoolfs_pair PROGRAM all|defaults
_spoolfs_pair() {
    if [[ $cur == *=* ]]; then
        local key=${cur%%=*} cur=${cur#*=} values
        values=$(_spoolfs_keys "$@" | awk -F= -v key="$key" '$1 == key { print $2 }')
        case $values in
        *'|'*) _spoolfs_offer <<<"${values//|/$'\n'}" ;;
        PATH | FILE) _filedir ;;
        FOLDER) _filedir -d ;;
        esac
    else
        _spoolfs_offer < <(_spoolfs_keys "$@" | sed -E 's/([=.]).*/\1/')
        [[ ${COMPREPLY[0]:-} != *[=.] ]] || compopt -o nospace 2>/dev/null
    fi
}

# Usage: _spoolfs_source WORD...
_spoolfs_source() {
    [[ $cur == *=* ]] || _spoolfs_offer < <(_spoolfs_sources "$@")
    local cur=${cur#*=}
    _filedir
}

_spoolfs() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword split flags
    _init_completion -s -n : || return
    local command=${words[1]} program=${1/#\~/$HOME}

    if ((cword == 1)); then
        _spoolfs_offer < <(printf '%s\n' mount unmount run publish --help --version)
        return
    fi
    flags=$(_spoolfs_flags "$program" "$command")
    [[ $prev != -o ]] || prev=--options
    case $prev:$(awk -v flag="$prev" '$1 == flag { print $2 }' <<<"$flags") in
    --set:*) _spoolfs_pair "$program" defaults ;;
    --source:*) _spoolfs_source "${words[@]}" ;;
    *:DIR) _filedir -d ;;
    *:FILE) _filedir ;;
    -*:?*) ;;
    *)
        case $command:$cur in
        *:-*) _spoolfs_offer < <(cut -d' ' -f1 <<<"$flags") ;;
        mount:*) _spoolfs_source "${words[@]}" ;;
        unmount:*)
            compopt -o filenames 2>/dev/null
            _spoolfs_offer < <(findmnt --list --noheadings --types fuse.spoolfs --output TARGET)
            ((${#COMPREPLY[@]} > 0)) || _filedir -d
            ;;
        run:*=*) _spoolfs_pair "$program" all ;;
        run:*)
            _spoolfs_pair "$program" all
            _filedir job
            ;;
        publish:*) _filedir -d ;;
        esac
        ;;
    esac
    return 0
}

complete -F _spoolfs spoolfs
