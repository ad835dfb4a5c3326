#!/bin/sh
set -e
systemd-sysusers thermocline.conf
# This fails where systemd is not running, as while an image is built.
systemctl daemon-reload 2>/dev/null || exit 0
# An upgrade restarts what was running. A first install starts nothing.
systemctl try-restart --no-block thermocline-control.service thermocline-cache.service thermocline-metaproxy.service thermocline-gateway.service
