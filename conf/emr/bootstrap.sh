#!/bin/bash
# An EMR bootstrap action: installs Trodden's wheel, and with it the compiled libraries that tasks need.
#
#   bootstrap.sh s3://BUCKET/trodden-VERSION-py3-none-any.whl [more arguments for pip install]
set -euo pipefail

wheel_url=${1:?give the S3 URL of the wheel}
wheel=$(mktemp -d)/${wheel_url##*/}
shift

aws s3 cp "$wheel_url" "$wheel"
command -v python3.11 >/dev/null || sudo dnf install -y python3.11
sudo python3.11 -m venv /opt/trodden
sudo /opt/trodden/bin/pip install --no-cache-dir "${wheel}[aws]" "$@"
