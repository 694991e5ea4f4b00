#!/bin/sh
# Prints fresh secrets for Compose or Kubernetes: (umask 077; deploy/new-secrets.sh > deploy/.env)
set -eu
for name in NATS_COORDINATOR_PASSWORD NATS_WORKER_PASSWORD NATS_OPERATOR_PASSWORD AGENT_TOKEN OPERATOR_TOKEN GRAFANA_PASSWORD; do
  # nats-server would read a value that starts with a digit as a number.
  secret=k$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')
  echo "$name=$secret"
done
