# yaml-language-server: $schema=./node_modules/toolfleet/toolfleet.schema.json

# Without a broker the pools run on this machine. With one, `toolfleet worker` serves them from anywhere.
# nats: nats://127.0.0.1:4222

coordinator:
  plugins: [./policy.ts]

pools:
  default:
    plugins: [./tools.ts]

scopes:
  no-files:
    deny: [read_file]
