#!/usr/bin/env bash
# Writes the chart's definitions from `closeranks crds`, and then deploy/closeranks.yaml from the chart.
# It needs helm. CLOSERANKS names a binary to use instead of building one.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ -n "${CLOSERANKS:-}" ]; then
  definitions=$("$CLOSERANKS" crds)
else
  definitions=$(cargo run --quiet -- crds)
fi
printf '%s\n' "$definitions" >charts/closeranks/files/crds.yaml

objects=$(helm template closeranks charts/closeranks --namespace closeranks --kube-version 1.34.0 \
  --set image.repository=example.invalid/closeranks)
cat >deploy/closeranks.yaml <<END
# The chart in charts/closeranks with its default values, written by scripts/manifests.sh. See docs/operations.md.
# The image example.invalid/closeranks is a placeholder: put in your own.
apiVersion: v1
kind: Namespace
metadata:
  name: closeranks
$(sed '/^# Source: /d' <<<"$objects")
END
