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

check_python() {
    ruff check --quiet --no-cache --config .ci/pyproject.toml "$@"
    ruff format --quiet --no-cache --config .ci/pyproject.toml --diff "$@"
    mypy --config-file .ci/pyproject.toml "$@"
}
