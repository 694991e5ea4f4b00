// The work that every system is given, so that they differ only in how they carry it.
import { createHash } from 'node:crypto'

const text = { type: 'string' }
const integer = { type: 'integer' }
const record = (properties) => ({ type: 'object', properties, required: Object.keys(properties) })
const list = (items) => ({ type: 'array', items })
const anyObject = { type: 'object' }

const SMALL = record({
  id: integer,
  path: text,
  query: text,
  limit: integer,
  recursive: { type: 'boolean' },
  tags: list(text),
})
const DOCUMENT = record({
  total: integer,
  files: list(record({ path: text, size: integer, matches: list(record({ lineNumber: integer, line: text })) })),
})

const document = {
  total: 720,
  files: Array.from({ length: 90 }, (_, file) => ({
    path: `packages/service-${file}/src/handlers/request.ts`,
    size: 1000 + file * 37,
    matches: Array.from({ length: 8 }, (_, match) => ({
      lineNumber: 10 + match * 13,
      line: `  const reply${match} = await client.send(request, ${file * match})`,
    })),
  })),
}

const echo = async (args) => args

function spinFor(ms) {
  for (const until = performance.now() + ms; performance.now() < until; );
}

export const monotonicMs = () => Number(process.hrtime.bigint()) / 1e6

/** `shared` tools say that they are safe to overlap. `run` is given a function that returns the call's signal. */
export const TOOLS = {
  small: { parameters: SMALL, output: SMALL, shared: true, run: echo },
  small_dedicated: { parameters: SMALL, output: SMALL, run: echo },
  any: { parameters: anyObject, output: anyObject, shared: true, run: echo },
  doc: { parameters: anyObject, output: DOCUMENT, shared: true, run: async () => document },
  io: {
    parameters: record({ ms: integer }),
    output: integer,
    shared: true,
    run: ({ ms }) => new Promise((resolve) => setTimeout(resolve, ms, ms)),
  },
  spin: { parameters: record({ ms: integer }), output: integer, run: async ({ ms }) => (spinFor(ms), ms) },
  hash: {
    parameters: record({ rounds: integer }),
    output: text,
    async run({ rounds }) {
      let state = 1
      for (let round = 0; round < rounds; round++) state = (Math.imul(state, 1103515245) + 12345) ^ (state >>> 7)
      return createHash('sha1').update(String(state)).digest('hex')
    },
  },
  flaky: {
    parameters: record({ id: integer }),
    output: integer,
    shared: true,
    async run({ id }) {
      if (id % 10 !== 0) throw new Error(`no such record: ${id}`)
      return id
    },
  },
  /** Fails with the time at which its signal fired. */
  await_cancel: {
    parameters: anyObject,
    output: integer,
    run: (_args, exec) =>
      new Promise((_resolve, reject) => {
        exec.signal.addEventListener('abort', () => reject(new Error(String(monotonicMs()))))
        exec.progress({ message: 'waiting' })
      }),
  },
}

export const MANY_TOOLS = 200
for (let index = 0; index < MANY_TOOLS; index++) {
  const schema = record({ id: integer, [`field_${index}`]: text })
  TOOLS[`tool_${index}`] = { parameters: schema, output: schema, shared: true, run: echo }
}
