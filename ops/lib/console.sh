# shellcheck shell=bash
# Lints the web console and runs its tests in Chromium. Weir itself is built without any of these tools.

CONSOLE_TESTS=$WEIR_ROOT/tests/console
CONSOLE_TOOLS=$CONSOLE_TESTS/node_modules/.bin

need_console_tools() {
    command -v "${WEIR_TEST_CHROMIUM:-chromium}" >/dev/null || need_packages chromium
    command -v node >/dev/null || need_packages nodejs
    command -v npm >/dev/null || need_packages npm
    locked console install_console_packages
}

install_console_packages() {
    cd "$CONSOLE_TESTS" || return
    cmp -s package-lock.json node_modules/installed && return
    say "installing the console's linters and Playwright"
    npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
    cp package-lock.json node_modules/installed
}

# Call need_console_tools first.
lint_console() {
    local file package=$CONSOLE_TESTS/node_modules/uplot
    for file in dist/uPlot.iife.min.js dist/uPlot.min.css LICENSE; do
        cmp -s "$package/$file" "$WEIR_ROOT/serving/console/vendor/${file#dist/}" ||
            die "serving/console/vendor/${file#dist/} is not uPlot's; copy it from $package/$file"
    done
    (
        cd "$WEIR_ROOT" &&
            "$CONSOLE_TOOLS/prettier" --check --log-level warn --config tests/console/package.json \
                serving/console tests/console '!serving/console/vendor' &&
            "$CONSOLE_TOOLS/eslint" --config tests/console/eslint.config.js serving/console tests/console &&
            "$CONSOLE_TOOLS/tsc" --project tests/console
    )
}

# test_console BINARY [PLAYWRIGHT-ARGUMENT...]: call need_console_tools first.
test_console() {
    WEIR_BINARY=$1 WEIR_TEST_CHROMIUM=$(command -v "${WEIR_TEST_CHROMIUM:-chromium}") \
        "$CONSOLE_TOOLS/playwright" test --config "$CONSOLE_TESTS" \
        --output "$WEIR_CACHE/console-results" "${@:2}"
}
