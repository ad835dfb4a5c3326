#!/bin/sh
# dpkg says "remove" and rpm says 0, unless this is an upgrade. The store, the pages and the user stay.
case $1 in
  remove | 0) systemctl disable --now thermocline-control.service thermocline-cache.service thermocline-metaproxy.service thermocline-gateway.service || true ;;
esac
