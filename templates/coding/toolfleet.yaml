# yaml-language-server: $schema=./node_modules/toolfleet/toolfleet.schema.json

# These tools act with the rights of the user who runs the pool: a thread is not a sandbox.

# Without a broker the pool runs on this machine. With one, `toolfleet worker` serves it from anywhere.
# nats: nats://127.0.0.1:4222

coordinator:
  plugins: [./policy.ts]

pools:
  coding:
    # The read-before-edit policy remembers what each agent has read, so each agent keeps one thread.
    affinity: agent
    plugins:
      - "@deepseek-ai/dsh-fs-local"
      - "@deepseek-ai/dsh-fs-observation-policy"
      - "@deepseek-ai/dsh-subprocess-local"
      - "@deepseek-ai/dsh-shell-env"
      - "@deepseek-ai/dsh-bash-local"
      - "@deepseek-ai/dsh-tool-fs"
      - name: "@deepseek-ai/dsh-tool-fs-search"
        config: { sampleOverCapGlobResults: false }
      - "@deepseek-ai/dsh-tool-bash"

scopes:
  reader:
    allow: [read, glob, grep]
