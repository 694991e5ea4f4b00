# yaml-language-server: $schema=../../toolfleet.schema.json
coordinator:
  plugins: [./policy.ts]
pools:
  default:
    plugins: [./tools.ts]
    maxThreads: 4
scopes:
  reader: { allow: [read_file] }
limits:
  graceMs: 300
