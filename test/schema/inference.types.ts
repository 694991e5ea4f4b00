// Compiled by types.test.ts and never run.
import { defineTool, type InferArgs, type InferValue, type JsonValue } from '../../dist/shared/contract/index.js'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
type Holds<Claims extends true[]> = Claims
type Four<Item> = {
  type: 'array'
  items: { type: 'array'; items: { type: 'array'; items: { type: 'array'; items: Item } } }
}

export type Inference = Holds<
  [
    Same<InferValue<{ type: 'integer' }>, number>,
    Same<InferValue<{ type: 'boolean' }>, boolean>,
    Same<InferValue<{ type: 'string'; enum: readonly ['a', 'b'] }>, 'a' | 'b'>,
    Same<InferValue<{ type: 'string'; enum: ['a', 'b']; const: 'a' }>, 'a'>,
    Same<InferValue<{ type: 'json' }>, JsonValue>,
    Same<InferValue<{ type: 'array' }>, JsonValue[]>,
    Same<InferValue<{ oneOf: [{ type: 'null' }, { type: 'array'; items: { type: 'string' } }] }>, null | string[]>,
    Same<InferValue<{ type: 'object'; additionalProperties: true }>, Record<string, JsonValue>>,
    Same<InferValue<{ type: 'object'; additionalProperties: false }>, Record<string, never>>,
    Same<
      InferValue<{ type: 'object'; additionalProperties: false; properties: { a: { type: 'null' } } }>,
      { a?: null }
    >,
    Same<
      InferValue<{ type: 'object'; additionalProperties: true; properties: { a: { type: 'null' } } }>,
      { a?: null } & Record<string, JsonValue>
    >,
    Same<
      InferArgs<{ readonly a: { type: 'string'; required: true }; b: { type: 'number' } }>,
      { a: string; b?: number }
    >,
    Same<InferValue<Four<Four<Four<{ type: 'null' }>>>>, null[][][][][][][][][][][][]>,
    Same<InferValue<Four<Four<Four<Four<Four<{ type: 'null' }>>>>>>, JsonValue[][][][][][][][][][][][][][][][]>,
  ]
>

defineTool({
  name: 'read',
  description: 'Reads a file',
  parameters: { path: { type: 'string', required: true }, mode: { type: 'string', enum: ['text', 'hex'] } },
  output: {
    schema: { type: 'object', additionalProperties: false, properties: { text: { type: 'string', required: true } } },
    render: (args, value) => [{ type: 'text', text: args.path + value.text }],
  },
  idempotent: true,
  async execute(args, exec) {
    const inferred: Same<typeof args, { path: string; mode?: 'text' | 'hex' }> = true
    exec.progress({ current: 1, message: exec.agent?.session.header.cwd })
    exec.deferContext({ id: 'a', role: 'user', content: [], source: { kind: 'plugin', plugin: 'files' } })
    return { text: String(inferred) }
  },
  presentCall: ({ path }) => ({ card: 'generic', title: path, kind: 'read' }),
  // @ts-expect-error a diff card needs diffs
  presentResult: () => ({ card: 'diff' }),
})

defineTool({
  name: 'wrong',
  description: '',
  // @ts-expect-error an object must say whether it is open
  parameters: { options: { type: 'object' } },
  output: { schema: { type: 'string' }, render: () => [] },
  // @ts-expect-error the value must fit the output schema
  execute: async () => 1,
})
