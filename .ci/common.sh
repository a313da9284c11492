# Sourced by the scripts in this folder, which then run from the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export PYTHONDONTWRITEBYTECODE=1 no_proxy="127.0.0.1${no_proxy:+,$no_proxy}"

# Installs .ci/NAME/requirements.txt into an environment of its own, and puts that first on the PATH.
use_python() {
    local requirements=.ci/$1/requirements.txt venv=$PWD/target/ci-venv/$1
    if ! cmp -s "$requirements" "$venv/requirements.txt"; then
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$requirements"
        cp "$requirements" "$venv/"
    fi
    PATH=$venv/bin:$PATH
}

# Runs the demo until the script ends. Sets the variables that it prints, and `work`, a temporary folder.
start_demo() {
    work=$(mktemp -d)
    cargo build --quiet
    "${CARGO_TARGET_DIR:-target}/debug/juju-access-gateway" demo --listen 127.0.0.1:0 >"$work/guide" 2>"$work/log" &
    demo=$!
    trap 'kill $demo; rm -rf "$work"' EXIT
    until grep -qs '^curl ' "$work/guide"; do
        kill -0 $demo
        sleep 0.1
    done
    source <(grep '^export ' "$work/guide")
}

check_python() {
    ruff check --quiet --no-cache --config .ci/pyproject.toml "$@"
    ruff format --quiet --no-cache --config .ci/pyproject.toml --diff "$@"
    mypy --config-file .ci/pyproject.toml "$@"
}
