#!/usr/bin/env bash
# Repeats the joint fit: writes data/fitted.csv, and puts its values into the presets. `joint.sh FILE` takes a fit that has been made.
set -euo pipefail
fit=$(if (($#)); then cat "$1"; else "${GPUIOSIM:-gpuiosim}" calibrate --joint; fi)
cd "$(dirname "$0")"
echo "$fit" >data/fitted.csv

grep '^,' data/fitted.csv | while IFS=, read -r _ preset key value; do
    file=../configs/presets/$preset.toml
    [[ $value =~ ^[0-9.]+$ ]] || value=\"$value\"
    text=$(awk -v table="[${key%.*}]" -v name="${key##*.}" -v value="$value" '
        /^\[/ { here = $0 == table }
        here && $1 == name { $0 = name " = " value " # fitted: by the joint fit" }
        { print }' "$file")
    echo "$text" >"$file"
done
