#!/bin/sh
# Takes arguments as Redis's image does: flags or a config file start the server, and any other command just runs.
case ${1-} in
  '' | -* | *.conf) exec zest-server "$@" ;;
  *) exec "$@" ;;
esac
