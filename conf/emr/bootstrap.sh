#!/bin/bash
# An EMR bootstrap action: installs Trodden's wheel, and with it the compiled libraries that tasks need.
#
#   bootstrap.sh s3://BUCKET/trodden-VERSION-py3-none-any.whl [python3.N] [more arguments for pip install]
set -euo pipefail

wheel_url=${1:?give the S3 URL of the wheel}
wheel=$(mktemp -d)/${wheel_url##*/}
shift
python=python3.11
if [[ ${1:-} == python3.* ]]; then
  python=$1
  shift
fi

aws s3 cp "$wheel_url" "$wheel"
command -v "$python" >/dev/null || sudo dnf install -y "$python"
sudo "$python" -m venv /opt/trodden
sudo /opt/trodden/bin/pip install --no-cache-dir "${wheel}[aws]" "$@"
