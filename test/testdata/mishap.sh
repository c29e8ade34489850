#!/bin/sh
# An executor that is the default one, unless the test has asked for the next task of its kind.
set -eu
if mv "$1/wanted.$SEALYARD_TASK" "$1/taken.$$" 2>/dev/null; then
	case $SEALYARD_TASK in
	PC2) exec sh "$(dirname "$0")/scribble.sh" "$1" ;;
	*) exec sh "$(dirname "$0")/gate.sh" "$1" ;;
	esac
fi
exec "$SEALYARD_EXECUTOR_DEFAULT" execute
