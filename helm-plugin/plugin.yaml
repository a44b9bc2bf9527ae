# Helm 3's format, which Helm 4 reads too.
name: rollguard
version: 0.2.0
usage: check an upgrade with rollguard before you run it
description: Say what rollguard would deny, repair or hold in an upgrade, and change nothing.
command: $HELM_PLUGIN_DIR/helm-rollguard
