#!/usr/bin/env bash
# Makes an environment of about 3 GB in which `vllm launch render` runs without a GPU.
# Usage: scripts/install_vllm.sh FOLDER. Then TOKSPEC_VLLM=FOLDER/bin/vllm adds its tests.
set -euo pipefail
folder=${1:?name a folder for the environment}
for_gpus='torch|pynvvideocodec|flashinfer|apache-tvm-ffi|tilelang|nvidia|nvtx|fastsafetensors|instanttensor|quack|tokenspeed|humming'

python3 -m venv "$folder"
"$folder/bin/pip" install -q --no-deps vllm==0.35.0
"$folder/bin/python" -c 'from importlib.metadata import requires; print(*requires("vllm"), sep="\n")' |
    grep -v 'extra ==' | grep -Eiv "^($for_gpus)" >"$folder/requirements.txt"
"$folder/bin/pip" install -q --no-warn-conflicts torch==2.13.0 triton -r "$folder/requirements.txt"
