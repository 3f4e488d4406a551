#!/usr/bin/env bash
# Installs, from Debian and as root, the promtool that checks "guard report --prometheus".
set -euo pipefail

if command -v promtool >/dev/null; then
    exit 0
fi

# Older releases pack it with the server, which must not start. So only the one file is taken.
apt-get update --quiet=2
package=$(apt-cache search --names-only '^promtool$' | cut -d' ' -f1)
folder=$(mktemp --directory)
trap 'rm -rf "$folder"' EXIT
chown _apt "$folder"
(cd "$folder" && apt-get download --quiet=2 "${package:-prometheus}")
dpkg-deb --fsys-tarfile "$folder"/*.deb | tar --extract --directory "$folder" ./usr/bin/promtool
install "$folder/usr/bin/promtool" /usr/local/bin/
