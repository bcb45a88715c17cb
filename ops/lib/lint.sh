# shellcheck shell=bash
# Lints every shell and Python file under the current folder, committed or not.

PYTHON_LINTERS=(ruff==0.17.8 mypy==2.5.0)

# source_files FIND-TEST...
source_files() {
    find . \( -name .git -o -name target -o -name weir-data -o -name node_modules -o -name .venv \) \
        -prune -o -type f "$@" -print
}

lint_shell() {
    local scripts
    command -v shellcheck >/dev/null || need_packages shellcheck
    mapfile -t scripts < <(source_files \( -name '*.sh' -o \
        ! -name '*.*' -exec grep -qIE '^#!.*[/ ](ba)?sh$' {} \; \))
    shellcheck --external-sources "${scripts[@]}"
}

lint_python() {
    local venv=$WEIR_CACHE/linters files
    if ! grep -qsFx "${PYTHON_LINTERS[*]}" "$venv/installed"; then
        python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet "${PYTHON_LINTERS[@]}"
        echo "${PYTHON_LINTERS[*]}" >"$venv/installed"
    fi
    mapfile -t files < <(source_files -name '*.py')
    "$venv/bin/ruff" check --no-cache "${files[@]}"
    "$venv/bin/ruff" format --no-cache --check "${files[@]}"
    mapfile -t files < <(source_files -name '*.py' ! -path './tests/*')
    "$venv/bin/mypy" --strict --cache-dir "$WEIR_CACHE/mypy" "${files[@]}"
}
