# From this folder:  npx toolfleet call read_note '{"path": "note.txt"}'
coordinator:
  plugins:
    - { name: ./path-guard.ts, config: { arguments: [path, file_path] } }
    - { name: ./retry.ts, config: { codes: [BUSY], attempts: 3, waitMs: 50 } }
    - { name: ./redactor.ts, config: { patterns: ['sk-[A-Za-z0-9]{8,}'] } }
    - ./observer.ts
pools:
  default:
    plugins: [./tools.ts]
